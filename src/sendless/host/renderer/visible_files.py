"""An attachment as a person would see it: as sanitized text, or as a picture."""

import re
from typing import NamedTuple, TypeVar

from sendless.host.common.refusal import Refusal
from sendless.host.mail.message import Attachment
from sendless.host.mail.sanitize import clean, has_hidden_payload
from sendless.host.renderer.client import OVER_LIMIT, Renderer, RenderFailed
from sendless.host.renderer.documents.result import Document, Kind, reason_for
from sendless.host.renderer.visible import MAX_CHARACTERS, VisibleText

T = TypeVar("T")

_MAX_INVITATION = 10_000  # characters
_MAX_PICTURE = 4 * 2**20  # in base64. Model APIs take 5 MB.
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")


class FileUnreadable(Refusal):
    def __init__(self, code: str) -> None:
        super().__init__(f"This file cannot be read: {reason_for(code)}. A person can open it in Gmail.")


class VisibleFile(NamedTuple):
    kind: Kind
    text: VisibleText
    pages: int
    picture_pages: tuple[int, ...]


class Picture(NamedTuple):
    mime_type: str
    base64: str


def visible_file(renderer: Renderer, file: Attachment, *, keep_links: bool) -> VisibleFile:
    names = {"filename": file.filename, "content_type": file.content_type, "charset": file.charset}
    found = _call(
        renderer, Document, "read_document", file, **names, keep_links=keep_links, limit=MAX_CHARACTERS
    )
    text = found.text[:MAX_CHARACTERS]
    hidden_dropped = found.hidden_dropped or has_hidden_payload(text)
    visible = VisibleText(clean(text, keep_links=keep_links).rstrip(), hidden_dropped, found.truncated)
    return VisibleFile(found.kind, visible, found.pages, found.picture_pages)


def visible_picture(renderer: Renderer, file: Attachment, page: int) -> Picture:
    """Drawn anew, so that nothing of the sender's file but its pixels reaches the agent's own decoders."""
    mime_type, data = picture = _call(renderer, Picture, "read_picture", file, page=page)
    if (
        mime_type not in ("image/png", "image/jpeg")
        or len(data) > _MAX_PICTURE
        or not _BASE64.fullmatch(data)
    ):
        raise FileUnreadable(OVER_LIMIT)
    return picture


def invitation_text(renderer: Renderer, file: Attachment, *, keep_links: bool, description: bool) -> str:
    """Empty for a calendar that cannot be read, of which read_attachment gives the reason."""
    try:
        text = renderer.call(str, "read_calendar", file.data, charset=file.charset, description=description)
    except RenderFailed:
        return ""
    return clean(text[:_MAX_INVITATION], keep_links=keep_links).rstrip()


def _call(renderer: Renderer, returns: type[T], operation: str, file: Attachment, **arguments: object) -> T:
    try:
        return renderer.call(returns, operation, file.data, **arguments)
    except RenderFailed as failure:
        raise FileUnreadable(failure.code) from None
