"""Jobs that span Vault, Google and the hosts. Commands call these and print the results."""
