"""Takes a message apart for an approver. It runs no HTML parser, so a flaw in one cannot forge the result."""

import hashlib
from collections.abc import Iterator

from sendless.host.mail.decoding import decode_words
from sendless.host.mail.message import Message
from sendless.host.mail.parse import parse
from sendless.host.renderer.fingerprint import ADDRESS_HEADERS, TOO_DEEP, addresses_in
from sendless.host.renderer.mime_results import File, Header, Outline, Person, Text


def outline(raw: bytes) -> Outline:
    message = parse(raw)
    headers = [Header(name, decode_words(value)) for name, value in message.headers]
    try:
        people = [person for header in ADDRESS_HEADERS for person in _people(message, header)]
    except RecursionError:
        return Outline(headers, [], [], [], TOO_DEEP)
    bodies = [Text(body.kind == "html", body.content) for body in message.bodies]
    files = [
        File(file.filename, file.content_type, len(file.data), hashlib.sha256(file.data).hexdigest())
        for file in message.attachments
    ]
    return Outline(headers, people, bodies, files, message.unreadable)


def _people(message: Message, header: str) -> Iterator[Person]:
    """Includes malformed addresses, since Gmail may still deliver to them."""
    valid = message.addresses(header)
    yield from (Person(header, name, address) for name, address in valid)
    known = {address.lower() for _, address in valid}
    yield from (Person(header, "", x) for x in addresses_in(message.headers, [header]) if x not in known)
