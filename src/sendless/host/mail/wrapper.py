"""Wraps untrusted text in the markers that OpenClaw and gog use."""

import secrets

from sendless.host.mail.sanitize import clean


def wrap(text: str) -> str:
    """The sender cannot predict the id, and anything that resembles a marker is removed from the text."""
    name = f'EXTERNAL_UNTRUSTED_CONTENT id="{secrets.token_hex(8)}"'
    return f"<<<{name}>>>\n{clean(text)}\n<<<END_{name}>>>"
