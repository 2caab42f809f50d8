"""Drafting: composing a draft, and verifying it by reading it back from Gmail."""
