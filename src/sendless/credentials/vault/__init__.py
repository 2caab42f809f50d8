"""The site's secrets, as Vault holds them."""
