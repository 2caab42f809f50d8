"""Organizing: labels on one message or thread at a time, applied or only proposed."""
