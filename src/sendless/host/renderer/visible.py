"""The text of a message as a person would see it, sanitized."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sendless.host.mail.message import Body, Message
from sendless.host.mail.sanitize import clean, has_hidden_payload
from sendless.host.renderer.client import OVER_LIMIT, Renderer, RenderFailed
from sendless.host.renderer.results import Rendered

MAX_CHARACTERS = 500_000


@dataclass(frozen=True)
class VisibleText:
    text: str
    hidden_dropped: bool = False
    truncated: bool = False
    unreadable: str = ""  # why there is no text, if the message exceeded a limit


def visible_text(
    renderer: Renderer, message: Message, *, keep_links: bool, limit: int = MAX_CHARACTERS
) -> VisibleText:
    try:
        return visible_texts(renderer, [message], keep_links=keep_links, limit=limit)[0]
    except RenderFailed:
        return VisibleText("", unreadable="its HTML takes too much time or memory to lay out")


def visible_texts(
    renderer: Renderer, messages: Sequence[Message], *, keep_links: bool, limit: int
) -> list[VisibleText]:
    """In one worker, so any of them can make it raise RenderFailed, or forge the text of the others."""
    documents = [
        body.content for each in messages for body in each.bodies if body.shown and body.kind == "html"
    ]
    rendered = iter(_render(renderer, documents, keep_links, limit + 1) if documents else ())
    return [_visible(each, rendered, keep_links, limit) for each in messages]


def _visible(message: Message, results: Iterator[Rendered], keep_links: bool, limit: int) -> VisibleText:
    if message.unreadable:
        return VisibleText("", unreadable=message.unreadable)
    bodies = [body for body in message.bodies if body.shown]
    rendered = [next(results) for body in bodies if body.kind == "html"]
    texts = (text for text, _ in rendered)
    parts = [(next(texts) if body.kind == "html" else body.content).strip("\n") for body in bodies]
    full_text = "\n\n".join(filter(None, parts))
    text = full_text[:limit]
    hidden_dropped = any(hidden for _, hidden in rendered) or has_hidden_payload(text)
    truncated = len(full_text) > limit or any(len(text) > limit for text, _ in rendered)
    return VisibleText(clean(text, keep_links=keep_links).rstrip(), hidden_dropped, truncated)


def visible_html(renderer: Renderer, html: str, *, keep_links: bool = True) -> VisibleText:
    return visible_text(renderer, Message((), (Body("html", html, shown=True),)), keep_links=keep_links)


def _render(renderer: Renderer, documents: list[str], keep_links: bool, limit: int) -> list[Rendered]:
    data = json.dumps(documents, ensure_ascii=False).encode()
    rendered = renderer.call(list[Rendered], "render_html", data, keep_links=keep_links, limit=limit)
    if len(rendered) != len(documents):
        raise RenderFailed(OVER_LIMIT)
    return rendered
