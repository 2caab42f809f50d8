"""A stored message, as Gmail's API shows it."""

import html
import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import Message
from functools import cached_property

from sendless.lab.google.wire import encode
from sendless.lab.web import Json

_ADDRESS_HEADERS = {"from", "to", "cc", "bcc", "reply-to"}


@dataclass(frozen=True)
class Part:
    id: str
    mime_type: str
    filename: str
    headers: list[tuple[str, str]]
    data: bytes
    parts: list["Part"]

    @property
    def is_attachment(self) -> bool:
        """Whether its bytes must be fetched with attachments.get."""
        return not self.parts and bool(self.filename or not self.mime_type.startswith("text/"))

    def header(self, name: str) -> str:
        return ", ".join(value for key, value in self.headers if key.lower() == name)

    def header_list(self, only: Collection[str] = ()) -> list[Json]:
        """In the API's form: all headers, or `only` those with these lower-case names."""
        return [{"name": key, "value": text} for key, text in self.headers if not only or key.lower() in only]

    def walk(self) -> Iterator["Part"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @cached_property
    def text(self) -> str:
        """The body as plain text, for searches and snippets."""
        parts = [part for part in self.walk() if not (part.is_attachment or part.parts)]
        if plain := [part for part in parts if part.mime_type == "text/plain"]:
            return " ".join(b" ".join(part.data for part in plain).decode(errors="replace").split())
        markup = b" ".join(part.data for part in parts).decode(errors="replace")
        return " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", markup)).split())

    def payload(self) -> Json:
        body: Json = {"size": len(self.data)}
        if self.is_attachment:
            # Gmail gives the same attachment a different id in every response.
            body["attachmentId"] = f"ANGjdJ{secrets.token_hex(12)}_{self.id.replace('.', '-')}"
        elif self.data:
            body["data"] = encode(self.data)
        return {
            "partId": self.id,
            "mimeType": self.mime_type,
            "filename": self.filename,
            "headers": self.header_list(),
            "body": body,
            **({"parts": [part.payload() for part in self.parts]} if self.parts else {}),
        }

    def attachment(self, attachment_id: str) -> bytes | None:
        prefix, _, part_id = attachment_id.partition("_")
        wanted = part_id.replace("-", ".") if prefix.startswith("ANGjdJ") else None
        return next((part.data for part in self.walk() if part.is_attachment and part.id == wanted), None)


def parse(raw: bytes) -> Part:
    return _parse_part(message_from_bytes(raw), "")


def set_header(raw: bytes, name: str, value: str) -> bytes:
    """Replace a header and leave every other byte alone."""
    blank = re.search(rb"(?:\A|\n)(?=\r?\n)", raw)
    end = blank.end() if blank else len(raw)
    head = re.sub(rb"(?im)^%b:.*\n(?:[ \t].*\n)*" % name.encode(), b"", raw[:end])
    return f"{name}: {value}\r\n".encode() + head + raw[end:]


def _parse_part(message: Message, part_id: str) -> Part:
    headers = [(name, _decode_header(name, value)) for name, value in message.raw_items()]
    mime_type, filename = message.get_content_type(), "noname"
    with suppress(RuntimeError):  # from Python's ISO-2022 codecs
        filename = _decode_header("filename", message.get_filename(""))
    content = message.get_payload() if message.is_multipart() else []
    children = [child for child in content if isinstance(child, Message)]
    if children and message.get_content_maintype() == "multipart":
        parts = [_parse_part(child, f"{part_id}.{n}".lstrip(".")) for n, child in enumerate(children)]
        return Part(part_id, mime_type, filename, headers, b"", parts)
    data = b"".join(map(bytes, children)) if children else message.get_payload(decode=True)
    assert isinstance(data, bytes)
    if mime_type.startswith("text/") and not filename:
        # Gmail hands out body text as UTF-8, and leaves the header naming the sender's charset.
        with suppress(LookupError, RuntimeError, ValueError):
            data = data.decode(message.get_content_charset("utf-8")).encode()
    return Part(part_id, mime_type, filename, headers, data, [])


def _decode_header(name: str, value: str) -> str:
    data = re.sub(r"\r?\n", "", value).encode(errors="surrogateescape")
    try:
        text = data.decode()
    except UnicodeDecodeError:  # assumed, since Google does not document it
        text = data.decode("cp1252", "replace")
    if "=?" in text:
        # Python's header parser raises many exception types on bad input. Gmail leaves such a header encoded.
        with suppress(Exception):
            kind = "to" if name.lower() in _ADDRESS_HEADERS else "subject"
            return str(policy.default.header_factory(kind, text))
    return text
