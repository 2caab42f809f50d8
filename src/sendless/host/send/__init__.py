"""The send lane: the only program on a host that sends mail. Standard library only."""
