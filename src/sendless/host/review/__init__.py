"""`sendless-review`: runs as the approver, shows each request and takes the decision."""
