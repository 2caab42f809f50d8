"""The send runner: the one program on a host that makes mail leave. Standard library only."""
