"""The half of a run that happens on the host, as root. Standard library only; sent with each command."""
