"""The packet that an approver approves, and the digests that are compared before and after a send."""

import email
import email.utils
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.header import decode_header
from email.message import Message

# Strict mode would drop a whole header for one sloppy address, and so hide its other recipients.
_LENIENT = {"strict": False} if getattr(email.utils, "supports_strict_parsing", False) else {}
_RECIPIENT_HEADERS = ("to", "cc", "bcc")
_ADDRESS_HEADERS = ("from", "reply-to", *_RECIPIENT_HEADERS)


@dataclass(frozen=True)
class Packet:
    account: str
    draft_id: str
    digest: str
    recipients: list[str]
    approver: str
    expires: int
    key: str  # valid for one send


@dataclass(frozen=True)
class RawMessage:
    """A draft or a sent message, as Gmail has it."""

    message_id: str
    thread_id: str
    raw: bytes

    def digest(self, account: str, draft_id: str) -> str:
        """Stored in receipts, so the way it is computed must never change."""
        return _sha256([1, account.lower(), draft_id, self.thread_id, hashlib.sha256(self.raw).hexdigest()])

    def recipients(self) -> list[str]:
        return recipients_in(self._parsed().raw_items())

    def fingerprint(self) -> dict[str, str]:
        """Leaves out what Gmail rewrites when it sends: Date, Message-ID, folding, boundaries, encodings."""
        message = self._parsed()
        leaves = [(part.get_filename(), part) for part in message.walk() if not part.is_multipart()]
        in_reply_to = str(message.get("in-reply-to", "")).split()
        parts: dict[str, object] = {
            **{name: _addresses(message.raw_items(), [name]) for name in _ADDRESS_HEADERS},
            "subject": _normalize(message.get("subject", "")),
            "thread": in_reply_to and [self.thread_id, in_reply_to],
            "body": [_content_digest(part) for name, part in leaves if not name],
            "attachments": [[_normalize(name), _content_digest(part)] for name, part in leaves if name],
        }
        return {name: _sha256(part) for name, part in parts.items()}

    def _parsed(self) -> Message:
        return email.message_from_bytes(self.raw)


def changed_parts(approved: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    return [part for part in approved if found.get(part) != approved[part]]


def recipients_in(headers: Iterable[tuple[str, str]]) -> list[str]:
    return _addresses(headers, _RECIPIENT_HEADERS)


def _addresses(headers: Iterable[tuple[str, str]], names: Iterable[str]) -> list[str]:
    values = (" ".join(value.split()) for name, value in headers if name.lower() in names)
    pairs = (pair for value in values for pair in email.utils.getaddresses([value], **_LENIENT))
    # Decode raw bytes as UTF-8, so that the result matches a caller that passes decoded headers.
    found = (address.encode(errors="surrogateescape").decode(errors="replace") for _, address in pairs)
    return sorted({address.lower() for address in found if address})


def _normalize(header: str) -> str:
    pieces = (piece if isinstance(piece, bytes) else piece.encode() for piece, _ in decode_header(header))
    return b" ".join(b"".join(pieces).split()).hex()


def _content_digest(part: Message) -> list[str]:
    data = part.get_payload(decode=True)
    content = data if isinstance(data, bytes) else b""
    if part.get_content_maintype() == "text":
        content = content.replace(b"\r\n", b"\n").rstrip()
    return [part.get_content_type(), hashlib.sha256(content).hexdigest()]


def _sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()
