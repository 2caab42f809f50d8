"""Get a person's OAuth consent from Google, validate the grant, and store its token in Vault."""
