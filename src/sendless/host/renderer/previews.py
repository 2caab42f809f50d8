"""What the page shows of a message beside its outline: its headers in a list, and the files in it."""

import base64
import json

from sendless.host.mail.message import Attachment, Message
from sendless.host.mail.parse import parse
from sendless.host.renderer.documents.read import read_document, read_picture
from sendless.host.renderer.documents.result import Document
from sendless.host.renderer.mime_results import Heading, Person

MAX_CHARACTERS = 200
MAX_PEOPLE = 3


def headings(data: bytes) -> list[Heading]:
    """`data` is a JSON list that has each message's headers as pairs."""
    return [_heading(Message(tuple((k.lower(), v) for k, v in pairs))) for pairs in json.loads(data)]


def _heading(message: Message) -> Heading:
    people = [
        Person(header, name[:MAX_CHARACTERS], address[:MAX_CHARACTERS])
        for header in ("from", "to")
        for name, address in message.addresses(header)[:MAX_PEOPLE]
    ]
    return Heading(message.subject[:MAX_CHARACTERS], people)


def file_text(raw: bytes, number: int, limit: int) -> Document:
    file = _file(raw, number)
    names = {"filename": file.filename, "content_type": file.content_type, "charset": file.charset}
    return read_document(file.data, **names, keep_links=True, limit=limit)


def file_picture(raw: bytes, number: int, page: int) -> tuple[str, str]:
    picture = read_picture(_file(raw, number).data, page)
    return picture.mime_type, base64.b64encode(picture.data).decode()


def _file(raw: bytes, number: int) -> Attachment:
    """Counted from 1, in the order of the outline."""
    return parse(raw).attachments[number - 1]
