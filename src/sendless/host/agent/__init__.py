"""What runs as the agent's user: the relay to its gate, and its scheduled runs."""
