"""From what a stranger wrote to what a model may be shown: parse, render, sanitize, wrap, page."""
