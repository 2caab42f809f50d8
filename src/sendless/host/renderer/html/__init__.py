"""Lays HTML out as a person would see it: as text, or as HTML that is safe to quote."""
