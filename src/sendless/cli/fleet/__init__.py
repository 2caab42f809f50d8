"""The commands that work on hosts over SSH."""
