"""The checks that a host runs on itself, from a timer and as root. Standard library only."""
