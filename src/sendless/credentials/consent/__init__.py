"""Getting a person's consent from Google, checking what came back, and keeping it in Vault."""
