"""Wraps untrusted text in the markers that OpenClaw and gog use."""

import secrets
from functools import lru_cache

from sendless.host.mail.sanitize import clean

# Fitting an answer to a page wraps the same texts several times. None is longer than a page.
_clean = lru_cache(64)(clean)


def wrap(text: str) -> str:
    """The sender cannot predict the id, and anything that resembles a marker is removed from the text."""
    name = f'EXTERNAL_UNTRUSTED_CONTENT id="{secrets.token_hex(8)}"'
    return f"<<<{name}>>>\n{_clean(text)}\n<<<END_{name}>>>"
