"""A whole message, as the renderer describes it. It parses each HTML body and each file in a call of its own.

All of these functions can raise RendererUnavailable.
"""

import base64
from dataclasses import dataclass, field
from typing import NamedTuple

from sendless.host.renderer.client import OVER_LIMIT, Renderer, RenderFailed
from sendless.host.renderer.documents.result import Document, reason_for
from sendless.host.renderer.mime_results import File, Header, Outline, Person
from sendless.host.renderer.results import Inspection, Link
from sendless.host.review.message_view import ADDRESS_HEADERS, OMITTED_HEADERS, inspect_html, outline

# Past either, a phone would choke, and nobody would read it all.
MAX_CHARACTERS = 500_000
MAX_ITEMS = 2000
MAX_HTML_BODIES = 10
PICTURE_TYPES = ("image/png", "image/jpeg")


class Body(NamedTuple):
    label: str
    text: str


@dataclass(frozen=True)
class MessageView:
    subjects: list[str] = field(default_factory=list)
    people: list[Person] = field(default_factory=list)
    headers: list[Header] = field(default_factory=list)  # those that have no place of their own
    # Every alternative, since mail programs pick differently.
    bodies: list[Body] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    problem: str = ""  # why the rest is not all of it

    def named(self, *headers: str) -> list[Person]:
        return [person for header in headers for person in self.people if person.header == header]

    @property
    def recipients(self) -> list[str]:
        return sorted({person.address.lower() for person in self.named("to", "cc", "bcc")})


def of(renderer: Renderer, raw: bytes) -> MessageView:
    message = outline(renderer, raw)
    if sum(body.is_html for body in message.bodies) > MAX_HTML_BODIES:
        return MessageView(problem="it has too many parts to show")
    inspected = [inspect_html(renderer, x.content) if x.is_html else None for x in message.bodies]
    placed = {*ADDRESS_HEADERS, *OMITTED_HEADERS, "subject"}
    view = MessageView(
        [value for name, value in message.headers if name == "subject"],
        message.people,
        [header for header in message.headers if header.name not in placed],
        _bodies(message, inspected),
        [link for found in inspected if found for link in found.links],
        [text for found in inspected if found for text in found.hidden],
        message.files,
        message.unreadable[:100],
    )
    items = [*view.people, *view.headers, *view.bodies, *view.links, *view.files, view.subjects, view.hidden]
    texts = [text for item in items for text in item if isinstance(text, str)]
    if len(texts) > MAX_ITEMS or sum(map(len, texts)) > MAX_CHARACTERS:
        return MessageView(problem="it is too long to show")
    return view


def _bodies(message: Outline, inspected: list[Inspection | None]) -> list[Body]:
    """Versions with the same words are shown once, however they mark a quotation."""
    by_words: dict[tuple[str, ...], Body] = {}
    for body, found in zip(message.bodies, inspected, strict=True):
        shown = Body("Formatted version", found.text) if found else Body("Plain version", body.content)
        by_words.setdefault(
            tuple(x for x in shown.text.split() if x.strip(">")),
            shown._replace(text=shown.text.strip("\r\n")),
        )
    return list(by_words.values())


def file_text(renderer: Renderer, raw: bytes, number: int, limit: int) -> Document | str:
    """Or why it cannot be read."""
    try:
        found = renderer.call(Document, "file_text", raw, number=number, limit=limit)
    except RenderFailed as failure:
        return reason_for(failure.code)
    return found._replace(text=found.text[:limit])


def file_picture(renderer: Renderer, raw: bytes, number: int, page: int) -> tuple[str, bytes]:
    """Its type, and pixels that the renderer has encoded anew. Also raises RenderFailed."""
    try:
        kind, data = renderer.call(list[str], "file_picture", raw, number=number, page=page)
        if kind in PICTURE_TYPES:
            return kind, base64.b64decode(data, validate=True)
    except ValueError:
        pass
    raise RenderFailed(OVER_LIMIT)
