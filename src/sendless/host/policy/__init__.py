"""An agent's rules and their decisions, as pure functions. Rules match on mail, so this imports mail/."""
