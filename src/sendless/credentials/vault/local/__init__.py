"""A Vault for someone who has none: real, persistent, on loopback, behind one passphrase."""
