"""The text of a message as a person would see it, sanitized."""

from dataclasses import dataclass

from sendless.host.mail.message import Body, Message
from sendless.host.mail.sanitize import clean, has_hidden_payload
from sendless.host.renderer.client import RENDERER

MAX_CHARACTERS = 500_000


@dataclass(frozen=True)
class VisibleText:
    text: str
    hidden_dropped: bool = False
    truncated: bool = False
    unreadable: str = ""  # why there is no text, if the message exceeded a limit


def visible_text(message: Message, *, keep_links: bool, limit: int = MAX_CHARACTERS) -> VisibleText:
    if message.unreadable:
        return VisibleText("", unreadable=message.unreadable)
    bodies = [body for body in message.bodies if body.shown]
    documents = [body.content for body in bodies if body.kind == "html"]
    rendered = RENDERER.render(documents, keep_links, limit + 1)
    if rendered is None:
        return VisibleText("", unreadable="its HTML takes too much time or memory to lay out")
    texts = (text for text, _ in rendered)
    parts = [(next(texts) if body.kind == "html" else body.content).strip("\n") for body in bodies]
    full_text = "\n\n".join(filter(None, parts))
    text = full_text[:limit]
    hidden_dropped = any(hidden for _, hidden in rendered) or has_hidden_payload(text)
    truncated = len(full_text) > limit or any(len(text) > limit for text, _ in rendered)
    return VisibleText(clean(text, keep_links=keep_links).rstrip(), hidden_dropped, truncated)


def visible_html(html: str, *, keep_links: bool = True) -> VisibleText:
    return visible_text(Message((), (Body("html", html, shown=True),)), keep_links=keep_links)
