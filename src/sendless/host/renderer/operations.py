"""What the renderer can be asked to do. Each operation takes bytes and arguments, and returns JSON."""

import json
from collections.abc import Callable
from typing import NamedTuple

from sendless.host.renderer.fingerprint import examine, list_recipients
from sendless.host.renderer.inspection import inspect_html
from sendless.host.renderer.outline import outline
from sendless.host.renderer.proof import prove
from sendless.host.renderer.render import render


class Limits(NamedTuple):
    cpu_seconds: int
    memory_bytes: int  # of address space


HTML = Limits(5, 384 * 2**20)
LARGEST = Limits(20, 768 * 2**20)


def _render_html(data: bytes, keep_links: bool, limit: int) -> object:
    rendered = (render(html, keep_links, limit) for html in json.loads(data))
    return [(text[:limit], hidden_dropped) for text, hidden_dropped in rendered]


OPERATIONS: dict[str, tuple[Callable[..., object], Limits]] = {
    "render_html": (_render_html, HTML),
    "inspect_html": (lambda data: inspect_html(data.decode()), HTML),
    "outline": (outline, LARGEST),
    "examine": (examine, LARGEST),
    "list_recipients": (list_recipients, HTML),
    "prove": (lambda _: prove(), HTML),
}


def warm_up() -> None:
    """Does once, before any fork, what the libraries leave until their first use."""
    render("<style>p{color:#000}</style><p style='font:1em a;background:rgb(0,0,0)'><a href=a>a", False)
