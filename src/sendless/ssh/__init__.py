"""Reaching a fleet over SSH, and the code that is brought along to run there."""
