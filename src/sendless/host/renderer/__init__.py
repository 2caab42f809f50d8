"""`sendless-renderer`: parses what a stranger wrote, in a process for each call, and holds nothing."""
