"""What runs on a host as root. Standard library only."""
