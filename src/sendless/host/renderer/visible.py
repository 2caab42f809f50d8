"""The text of a message as a person would see it, sanitized."""

import json
from contextlib import closing
from dataclasses import dataclass

from sendless.host.mail.message import Body, Message
from sendless.host.mail.sanitize import clean, has_hidden_payload
from sendless.host.renderer.client import OVER_LIMIT, Renderer, RenderFailed, Session
from sendless.host.renderer.results import Rendered

MAX_CHARACTERS = 500_000
_SAMPLE = b'["<style>p{margin:0}</style><table><td style=color:#123><p><a href=https://a.example>a"]'


@dataclass(frozen=True)
class VisibleText:
    text: str
    hidden_dropped: bool = False
    truncated: bool = False
    unreadable: str = ""  # why there is no text, if the message exceeded a limit


class Layouts:
    """Has one worker lay out messages while the caller goes on. One could forge the text of the others."""

    def __init__(self, renderer: Renderer, *, keep_links: bool, limit: int) -> None:
        self._session, self._keep_links, self._limit = Session(renderer), keep_links, limit
        self._is_warming = False

    def start(self) -> None:
        """Have the worker load now, while the caller waits for the mail."""
        self._session.submit("render_html", _SAMPLE, keep_links=False, limit=1)
        self._is_warming = True

    def submit(self, message: Message) -> None:
        if documents := _documents(message):
            data = json.dumps(documents, ensure_ascii=False).encode()
            self._session.submit("render_html", data, keep_links=self._keep_links, limit=self._limit + 1)

    def receive(self, message: Message) -> VisibleText:
        """In the order of `submit`. After RenderFailed, the later ones have no answer."""
        if (count := len(_documents(message))) and self._is_warming:
            self._is_warming = False
            self._session.receive(list[Rendered])
        if len(rendered := self._session.receive(list[Rendered]) if count else []) != count:
            raise RenderFailed(OVER_LIMIT)
        return _visible(message, rendered, self._keep_links, self._limit)

    def close(self) -> None:
        self._session.close()


def visible_text(
    renderer: Renderer, message: Message, *, keep_links: bool, limit: int = MAX_CHARACTERS
) -> VisibleText:
    try:
        with closing(Layouts(renderer, keep_links=keep_links, limit=limit)) as layouts:
            layouts.submit(message)
            return layouts.receive(message)
    except RenderFailed:
        return VisibleText("", unreadable="its HTML takes too much time or memory to lay out")


def _documents(message: Message) -> list[str]:
    return [body.content for body in message.bodies if body.shown and body.kind == "html"]


def _visible(message: Message, rendered: list[Rendered], keep_links: bool, limit: int) -> VisibleText:
    if message.unreadable:
        return VisibleText("", unreadable=message.unreadable)
    bodies = [body for body in message.bodies if body.shown]
    texts = (text for text, _ in rendered)
    parts = [(next(texts) if body.kind == "html" else body.content).strip("\n") for body in bodies]
    full_text = "\n\n".join(filter(None, parts))
    text = full_text[:limit]
    hidden_dropped = any(hidden for _, hidden in rendered) or has_hidden_payload(text)
    truncated = len(full_text) > limit or any(len(text) > limit for text, _ in rendered)
    return VisibleText(clean(text, keep_links=keep_links).rstrip(), hidden_dropped, truncated)


def visible_html(renderer: Renderer, html: str) -> VisibleText:
    """With its links."""
    return visible_text(renderer, Message((), (Body("html", html, shown=True),)), keep_links=True)
