"""Secrets on the controller: Vault, Google's consent, and a remote agent's token and certificate."""
