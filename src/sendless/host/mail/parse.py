"""RFC 822 bytes to a Message, in bounded time and memory.

The email package's compat32 policy does the work. Its newer header parser raises on some malformed mail, and
takes time quadratic in a header's length.
"""

import email.message
import re
from collections.abc import Iterator
from dataclasses import replace
from email.parser import BytesFeedParser, BytesHeaderParser
from email.policy import compat32
from typing import Any, cast

from sendless.host.mail.decoding import decode, decode_words, unfold
from sendless.host.mail.message import Attachment, Body, Message

MAX_BYTES = 72 * 2**20  # Gmail receives 50 MB of files, and base64 adds a third
MAX_LINES = 1_000_000
MAX_PARTS = 500
MAX_DEPTH = 16
MAX_HEADER_BYTES = 512 * 2**10  # of all parts together
# Splitting a header into addresses or parameters takes quadratic time.
MAX_FIELD_BYTES = 64 * 2**10
MAX_MIME_FIELD_BYTES = 4 * 2**10

_CHUNK = 2**16
_END_OF_HEADERS = re.compile(rb"\n\r?\n")
_META_CHARSET = re.compile(rb"""<meta[^>]*charset=["']?([\w-]+)""", re.IGNORECASE)


class _LimitExceeded(Exception):
    pass


class _Part(email.message.Message):
    """Stops the parser as soon as the message exceeds a limit."""

    def __init__(self) -> None:
        super().__init__()
        self.root, self.depth, self.parts, self.header_bytes = self, 0, 1, 0
        self.undecoded: list[tuple[str, str]] = []  # the headers, until the body's charset is known

    def attach(self, payload: Any) -> None:
        payload.root, payload.depth = self.root, self.depth + 1
        self.root.parts += 1
        if payload.depth > MAX_DEPTH:
            raise _LimitExceeded(f"its parts are nested more than {MAX_DEPTH} deep")
        if self.root.parts > MAX_PARTS:
            raise _LimitExceeded(f"it has more than {MAX_PARTS} parts")
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        self.root.header_bytes += len(name) + len(value) + 32  # so that many tiny headers count too
        is_mime = name.lower() in ("content-type", "content-disposition")
        max_length = MAX_MIME_FIELD_BYTES if is_mime else MAX_FIELD_BYTES
        if self.root.header_bytes > MAX_HEADER_BYTES or len(value) > max_length:
            raise _LimitExceeded("its headers are too long")
        self.undecoded.append((name.lower(), value))
        super().set_raw(name, unfold(value))

    @property
    def declared_type(self) -> str:
        return super().get_content_type()

    def get_content_type(self) -> str:
        """Reports an enclosed message as a file, so that the parser keeps its exact bytes."""
        return "application/octet-stream" if self.declared_type.startswith("message/") else self.declared_type

    def get_boundary(self, failobj: Any = None) -> Any:
        return self.parameter("boundary").rstrip() or failobj

    def parameter(self, name: str, header: str = "content-type") -> str:
        try:
            value = self.get_param(name, "", header)
        except (TypeError, ValueError):  # RFC 2231 continuations that are numbered wrongly
            return ""
        if isinstance(value, tuple):
            charset, _, text = value
            return decode(text.encode("latin-1", "replace"), charset)
        return value

    @property
    def children(self) -> list["_Part"]:
        return cast(list[_Part], self.get_payload()) if self.is_multipart() else []

    @property
    def data(self) -> bytes:
        return cast(bytes, self.get_payload(decode=True) or b"")


def parse(raw: bytes) -> Message:
    """Never raises. A message that exceeds a limit or cannot be decoded is returned with `unreadable` set."""
    try:
        root = _parse_tree(raw)
        leaves = list(_leaves(root))
        charset = next(filter(None, (part.parameter("charset") for part in root.walk())), "")
        headers = tuple((name, unfold(value, charset)) for name, value in root.undecoded)
    except _LimitExceeded as limit:
        return Message(_parse_headers_only(raw), unreadable=str(limit))
    except Exception:  # neither the email package nor Python's codecs keep to any list of exceptions
        return Message(_parse_headers_only(raw), unreadable="it is malformed")
    return Message(
        headers,
        tuple(leaf for leaf in leaves if isinstance(leaf, Body)),
        tuple(leaf for leaf in leaves if isinstance(leaf, Attachment)),
    )


def _parse_tree(raw: bytes) -> _Part:
    if len(raw) > MAX_BYTES:
        raise _LimitExceeded(f"it is larger than {MAX_BYTES // 2**20} MB")
    if len(raw) > MAX_LINES and raw.count(b"\n") + raw.count(b"\r") - raw.count(b"\r\n") > MAX_LINES:
        raise _LimitExceeded(f"it has more than {MAX_LINES:,} lines")
    parser = BytesFeedParser(_Part, policy=compat32)
    for start in range(0, len(raw), _CHUNK):
        parser.feed(raw[start : start + _CHUNK])
    return parser.close()  # type: ignore[return-value]


def _parse_headers_only(raw: bytes) -> tuple[tuple[str, str], ...]:
    head = _END_OF_HEADERS.split(raw[:_CHUNK], maxsplit=1)[0]
    fields = BytesHeaderParser().parsebytes(head).raw_items()
    return tuple((name.lower(), unfold(value)) for name, value in fields)


def _leaves(part: _Part) -> Iterator[Body | Attachment]:
    if not part.children:
        yield _leaf(part)
    elif part.declared_type == "multipart/alternative":
        yield from _alternatives([list(_leaves(child)) for child in part.children])
    else:
        for child in part.children:
            yield from _leaves(child)


def _alternatives(choices: list[list[Body | Attachment]]) -> Iterator[Body | Attachment]:
    """Prefers HTML, as mail programs do. The plain version could say anything, since nobody sees it."""

    def rank(index: int) -> tuple[bool, bool, int]:
        kinds = {leaf.kind for leaf in choices[index] if isinstance(leaf, Body) and leaf.content.strip()}
        return "html" in kinds, bool(kinds), index

    best = max(range(len(choices)), key=rank)
    for index, choice in enumerate(choices):
        for leaf in choice:
            yield replace(leaf, shown=False) if isinstance(leaf, Body) and index != best else leaf


def _leaf(part: _Part) -> Body | Attachment:
    filename = decode_words(part.parameter("filename", "content-disposition") or part.parameter("name"))
    attached = part.get_content_disposition() == "attachment"
    is_html = part.declared_type == "text/html"
    # A multipart that is a leaf had no usable boundary. Mail programs show it as it stands.
    is_text = is_html or part.declared_type == "text/plain" or part.declared_type.startswith("multipart/")
    data = part.data
    if is_text and not attached and not filename:
        meta = _META_CHARSET.search(data[:1024]) if is_html else None
        content = decode(data, part.parameter("charset") or (meta[1].decode() if meta else None))
        return Body("html" if is_html else "plain", content.replace("\r\n", "\n"), shown=True)
    content_id = part.get("content-id", "").strip("<> ")
    inline = bool(content_id) and not attached
    return Attachment(filename, part.declared_type, data, content_id, inline, part.parameter("charset"))
