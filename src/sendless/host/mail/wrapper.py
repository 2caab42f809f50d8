"""The frame around everything that a sender wrote. Its form is the one that OpenClaw and gog use."""

import secrets

from sendless.host.mail.sanitize import clean


def wrap(text: str) -> str:
    """The id is drawn after the text was written, and the text is cleaned of anything like a marker."""
    name = f'EXTERNAL_UNTRUSTED_CONTENT id="{secrets.token_hex(8)}"'
    return f"<<<{name}>>>\n{clean(text)}\n<<<END_{name}>>>"
