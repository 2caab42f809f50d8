"""Parses untrusted mail, and sanitizes, wraps and pages it for a model."""
