"""Make text from a host safe to show."""

MAX_LENGTH = 700


def printable(text: str) -> str:
    """Truncate, and escape what could move a terminal's cursor, reverse a line or break an XML file."""
    escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:MAX_LENGTH])
    return f"{escaped}…" if len(text) > MAX_LENGTH else escaped
