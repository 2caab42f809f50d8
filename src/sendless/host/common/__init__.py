"""Code and types that two or more services share."""
