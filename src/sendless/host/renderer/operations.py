"""What the renderer can be asked to do. Each operation takes bytes and arguments, and returns JSON."""

import base64
import json
from collections.abc import Callable
from typing import NamedTuple

from sendless.host.renderer import previews
from sendless.host.renderer.documents.read import read_document, read_picture
from sendless.host.renderer.fingerprint import examine, list_recipients
from sendless.host.renderer.html.inspection import inspect_html
from sendless.host.renderer.html.render import render
from sendless.host.renderer.outline import outline
from sendless.host.renderer.proof import prove


class Limits(NamedTuple):
    cpu_seconds: int
    memory_bytes: int  # of address space


HTML = Limits(5, 384 * 2**20)
LARGEST = Limits(20, 768 * 2**20)


def _render_html(data: bytes, keep_links: bool, limit: int) -> object:
    rendered = (render(html, keep_links, limit) for html in json.loads(data))
    return [(text[:limit], hidden_dropped) for text, hidden_dropped in rendered]


def _quotable_html(data: bytes, images: dict[str, str]) -> str:
    from sendless.host.renderer.html.quotable import quotable

    return quotable(data.decode(), images)


def _read_picture(data: bytes, page: int) -> object:
    picture = read_picture(data, page)
    return picture.mime_type, base64.b64encode(picture.data).decode()


def _read_calendar(data: bytes, charset: str, description: bool) -> str:
    from sendless.host.renderer.documents.calendars import calendar_text

    return calendar_text(data, charset, description=description)


OPERATIONS: dict[str, tuple[Callable[..., object], Limits]] = {
    "render_html": (_render_html, HTML),
    "inspect_html": (lambda data: inspect_html(data.decode()), HTML),
    "quotable_html": (_quotable_html, HTML),
    "read_calendar": (_read_calendar, HTML),
    "read_document": (read_document, LARGEST),
    "read_picture": (_read_picture, LARGEST),
    "outline": (outline, LARGEST),
    "headings": (previews.headings, HTML),
    "file_text": (previews.file_text, LARGEST),
    "file_picture": (previews.file_picture, LARGEST),
    "examine": (examine, LARGEST),
    "list_recipients": (list_recipients, HTML),
    "prove": (lambda _: prove(), HTML),
}


def warm_up() -> None:
    """Does once, before any fork, what the libraries leave until their first use."""
    render("<style>p{color:#000}</style><p style='font:1em a;background:rgb(0,0,0)'><a href=a>a", False)
