"""Drafting: what to write is decided by pure functions, written once, and read back as proof."""
