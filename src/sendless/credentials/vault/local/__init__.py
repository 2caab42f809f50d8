"""A persistent Vault server on loopback, unsealed with one passphrase, for someone who has no Vault."""
