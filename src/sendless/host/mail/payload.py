"""A Message from Gmail's own parsing of it, which one request gives for a whole thread."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Iterator, Mapping
from typing import Any

from sendless.host.mail.message import Attachment, Body, Message
from sendless.host.mail.parse import MAX_DEPTH, MAX_FIELD_BYTES, MAX_PARTS

Part = Mapping[str, Any]

# Gmail gives most bodies in UTF-8. One that it left in UTF-16 or ISO-2022 would pass for UTF-8 too.
_OTHER_CHARSET = re.compile("[\x00\x1b]")


def headers_of(part: Part) -> Message:
    return Message(tuple((each["name"].lower(), each.get("value", "")) for each in part.get("headers", ())))


def from_payload(payload: Part) -> Message | None:
    """None where only the raw message can tell what it says. Attachments come without their bytes."""
    try:
        leaves = list(_leaves(payload, 0))
    except ValueError:
        return None
    headers = headers_of(payload).headers
    if len(leaves) > MAX_PARTS or not headers or any(len(value) > MAX_FIELD_BYTES for _, value in headers):
        return None
    bodies = tuple(leaf for leaf in leaves if isinstance(leaf, Body))
    return Message(headers, bodies, tuple(leaf for leaf in leaves if isinstance(leaf, Attachment)))


def _leaves(part: Part, depth: int) -> Iterator[Body | Attachment]:
    kind, body = part.get("mimeType", "").lower(), part.get("body", {})
    attached = headers_of(part).get("content-disposition").lower().startswith("attachment")
    if kind.startswith("multipart/"):
        if depth >= MAX_DEPTH or not part.get("parts"):
            raise ValueError("it is too deep, or has no usable boundary")
        for child in part["parts"]:
            yield from _leaves(child, depth + 1)
    elif kind in ("text/plain", "text/html") and not (attached or part.get("filename")):
        text = urlsafe_b64decode(body.get("data", "") + "==").decode()
        if (body.get("size") and not text) or _OTHER_CHARSET.search(text):
            raise ValueError("Gmail has left the text out, or has not converted it")
        yield Body("html" if kind == "text/html" else "plain", text, shown=True)
    else:
        yield Attachment(part.get("filename", ""), kind, b"", "", inline=False)
