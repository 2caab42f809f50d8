"""Previews of a message's files, and a draft's source. A browser never gets a file's own bytes."""

from typing import NamedTuple

from starlette.responses import Response

from sendless.host.page import message_view
from sendless.host.page.context import OwnerVisit, Problem, not_found
from sendless.host.page.mail import MESSAGE_UNITS
from sendless.host.page.message_view import MAX_CHARACTERS, MessageView
from sendless.host.page.rendering import STATIC, screen
from sendless.host.renderer.client import RendererUnavailable, RenderFailed
from sendless.host.renderer.documents.result import Document
from sendless.host.renderer.mime_results import File
from sendless.host.review import delivery

EXCERPT_CHARACTERS = 400
# Each excerpt has the renderer parse the whole message. Past these, a file's preview is a tap away.
MAX_EXCERPTS, MAX_EXCERPT_SOURCE = 3, 2**20
MAX_THUMBNAILS = 20


class Preview(NamedTuple):
    file: File
    has_picture: bool = False
    excerpt: Document | str | None = None  # or why there can be none


def previews(visit: OwnerVisit, raw: bytes, view: MessageView) -> list[Preview]:
    found, excerpts = [], MAX_EXCERPTS if len(raw) <= MAX_EXCERPT_SOURCE else 0
    for number, file in enumerate(view.files, start=1):
        preview = Preview(file)
        if file.content_type.startswith(("image/", "application/pdf")):
            preview = Preview(file, has_picture=number <= MAX_THUMBNAILS)
        elif (excerpts := excerpts - 1) >= 0:
            try:
                text = message_view.file_text(visit.context.mail.renderer, raw, number, EXCERPT_CHARACTERS)
                preview = Preview(file, isinstance(text, Document) and text.pages > 0, text)
            except RendererUnavailable:
                excerpts = 0
        found.append(preview)
    return found


def show(visit: OwnerVisit) -> Response:
    raw, file, number = _file(visit)
    document = message_view.file_text(visit.context.mail.renderer, raw, number, MAX_CHARACTERS)
    pages = document.pages if isinstance(document, Document) else 0
    page, back = min(visit.number("page") or 1, pages), visit.path.rsplit("/", 2)[0]
    return screen(visit, "file", file=file, document=document, page=page, back=back)


def picture(visit: OwnerVisit) -> Response:
    raw, _, number = _file(visit)
    try:
        kind, pixels = message_view.file_picture(
            visit.context.mail.renderer, raw, number, visit.parameters["page"]
        )
    except RenderFailed:
        kind, pixels = "image/svg+xml", STATIC["no-preview.svg"]
    return Response(pixels, media_type=kind)


def source(visit: OwnerVisit) -> Response:
    """It needs no renderer, since nothing is parsed."""
    item = visit.request()
    if (item["kind"], item["state"]) != ("send", "pending"):
        raise not_found()
    visit.context.mail.pay(visit.agent(), item, 2 * MESSAGE_UNITS)
    raw = delivery.source(item)
    text, back = raw[:MAX_CHARACTERS].decode(errors="replace"), visit.path.rpartition("/")[0]
    return screen(visit, "source", text=text, is_cut=len(raw) > MAX_CHARACTERS, back=back)


def _file(visit: OwnerVisit) -> tuple[bytes, File, int]:
    agent, item, number = visit.agent(), visit.request(), visit.parameters["number"]
    raw, view = b"", MessageView()
    if item["state"] != "pending":
        raise Problem(404, "This request has been decided", "Its files are in Gmail.")
    try:
        if item["kind"] == "send":
            raw, view, *_ = visit.context.mail.draft(agent, item)
        elif item["kind"] == "escalation":
            raw, view = visit.context.mail.related(agent, item) or (raw, view)
    except delivery.Stale as stale:
        raise Problem(404, "This file is gone", str(stale)) from None
    if not 1 <= number <= len(view.files):
        raise not_found()
    return raw, view.files[number - 1], number
