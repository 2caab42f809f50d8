"""A message's recipients, and the digests that are compared before and after a send.

Ledgers store fingerprints, so the way that they are computed must never change.
"""

import email
import email.utils
import hashlib
import json
from collections.abc import Iterable
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message

from sendless.host.common.send_packet import sha256_of
from sendless.host.mail.message import LENIENT
from sendless.host.mail.parse import MAX_FIELD_BYTES, parse
from sendless.host.renderer.client import OVER_LIMIT, RenderFailed
from sendless.host.renderer.mime_results import Examination

_RECIPIENT_HEADERS = ("to", "cc", "bcc")
ADDRESS_HEADERS = ("from", "reply-to", *_RECIPIENT_HEADERS)
TOO_DEEP = "its addresses or enclosed messages are nested too deep"


def examine(raw: bytes, thread_id: str) -> Examination:
    if problem := parse(raw).unreadable:
        return Examination([], {}, problem)
    try:
        # Parsed again, because a fingerprint covers the parts of an enclosed message, and `parse` does not.
        message = email.message_from_bytes(raw)
        recipients = addresses_in(message.raw_items(), _RECIPIENT_HEADERS)
        return Examination(recipients, _fingerprint(message, thread_id))
    except RecursionError:
        return Examination([], {}, TOO_DEEP)
    except (TypeError, ValueError, RuntimeError):  # such as a boundary in an encoding that does not decode
        return Examination([], {}, "it is malformed")


def list_recipients(data: bytes) -> list[str]:
    """`data` is JSON: each header's name and value."""
    headers = json.loads(data)
    if any(len(value) > MAX_FIELD_BYTES for _, value in headers):
        raise RenderFailed(OVER_LIMIT)
    return addresses_in(headers, _RECIPIENT_HEADERS)


def addresses_in(headers: Iterable[tuple[str, str]], names: Iterable[str]) -> list[str]:
    values = (" ".join(value.split()) for name, value in headers if name.lower() in names)
    pairs = (pair for value in values for pair in email.utils.getaddresses([value], **LENIENT))
    # Decode raw bytes as UTF-8, so that the result matches a caller that passes decoded headers.
    found = (address.encode(errors="surrogateescape").decode(errors="replace") for _, address in pairs)
    return sorted({address.lower() for address in found if address})


def _fingerprint(message: Message, thread_id: str) -> dict[str, str]:
    """Leaves out what Gmail rewrites when it sends: Date, Message-ID, folding, boundaries, encodings."""
    leaves = [(_filename(part), part) for part in message.walk() if not part.is_multipart()]
    in_reply_to = str(message.get("in-reply-to", "")).split()
    parts: dict[str, object] = {
        **{name: addresses_in(message.raw_items(), [name]) for name in ADDRESS_HEADERS},
        "subject": _normalize(message.get("subject", "")),
        "thread": in_reply_to and [thread_id, in_reply_to],
        "body": [_content_digest(part) for name, part in leaves if not name],
        "attachments": [[_normalize(name), _content_digest(part)] for name, part in leaves if name],
    }
    return {name: sha256_of(part) for name, part in parts.items()}


def _filename(part: Message) -> str | None:
    try:
        return part.get_filename()
    except (TypeError, ValueError, RuntimeError):  # RFC 2231 that is numbered wrongly or does not decode
        return f"{part['content-disposition']} {part['content-type']}"


def _normalize(header: str) -> str:
    try:
        words = decode_header(header)
        text = b"".join(piece if isinstance(piece, bytes) else piece.encode() for piece, _ in words)
    except (HeaderParseError, UnicodeError):  # a broken word counts as it is written
        text = str(header).encode(errors="backslashreplace")
    return b" ".join(text.split()).hex()


def _content_digest(part: Message) -> list[str]:
    data = part.get_payload(decode=True)
    content = data if isinstance(data, bytes) else b""
    if part.get_content_maintype() == "text":
        content = content.replace(b"\r\n", b"\n").rstrip()
    return [part.get_content_type(), hashlib.sha256(content).hexdigest()]
