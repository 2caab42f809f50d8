"""`sendless-review`. It runs as the approver, and does all the parsing and display that a decision needs."""
