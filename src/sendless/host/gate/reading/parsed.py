"""What the gate derives from a message's content. That never changes under its id, so it is cached."""

import sys
import threading
from base64 import urlsafe_b64decode
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from sendless.host.mail.authentication import Verdicts, verdicts
from sendless.host.mail.message import Body, Message
from sendless.host.mail.parse import parse
from sendless.host.mail.summary import attachment_lines, header_lines
from sendless.host.policy.account_security import is_account_security
from sendless.host.policy.decide import Facts
from sendless.host.renderer.client import Renderer
from sendless.host.renderer.visible import MAX_CHARACTERS, VisibleText, visible_text

SUMMARY_WIDTH = 200  # characters of each header, and of the snippet, in a search hit
_OPENING_CHARACTERS = 1000  # enough for a snippet, mostly, when a quotation comes first
# Parsing takes several times a message's size in memory, and gains nothing from threads.
_parse_lock = threading.Lock()


@dataclass(frozen=True)
class Parsed:
    """It has no attachment's bytes, and once `text` has been made it has no body either."""

    headers: Message
    facts: Facts  # without labels, age and ownership
    verdicts: Verdicts
    header_summary: str
    attachment_lines: str
    attachment_count: int
    bodies: tuple[Body, ...]
    opening: VisibleText | None = None  # the start of the text, which is all that a search needs
    text: VisibleText | None = None
    is_outline: bool = False  # from Gmail's own parsing, so it serves the rules and is never shown

    @classmethod
    def of(cls, message: Message, *, keep_links: bool) -> Self:
        """Never raises. Of a message that trips any of this code, nothing is known."""
        try:
            return cls._of(message, keep_links)
        except Exception:
            return cls._of(Message((), unreadable="it is malformed"), keep_links)

    @classmethod
    def _of(cls, message: Message, keep_links: bool) -> Self:
        checked, whole = verdicts(message), not message.unreadable
        facts = Facts(
            senders=tuple(each.address for each in message.addresses("from")) or None,
            dmarc_pass=checked.dmarc == "pass",
            recipients=tuple(x.address for x in (*message.to, *message.cc, *message.bcc)) if whole else None,
            subject=message.subject if whole and len(message.get_all("subject")) < 2 else None,
            attachments=bool(message.attachments) if whole else None,
            account_security=is_account_security(message),
        )
        return cls(
            Message(message.headers, unreadable=message.unreadable),
            facts,
            checked,
            header_lines(message, keep_links=keep_links, width=SUMMARY_WIDTH),
            attachment_lines(message.attachments, keep_links=keep_links),
            len(message.attachments),
            tuple(body for body in message.bodies if body.shown),
        )

    def as_outline(self) -> Self:
        return replace(self, bodies=(), is_outline=True)

    def with_opening(self, renderer: Renderer, *, keep_links: bool) -> Self:
        opening = self._visible(renderer, keep_links, _OPENING_CHARACTERS)
        if opening.truncated:
            return replace(self, opening=opening)
        return replace(self, opening=opening, text=opening, bodies=())

    def with_text(self, renderer: Renderer, *, keep_links: bool) -> Self:
        text = self._visible(renderer, keep_links, MAX_CHARACTERS)
        return replace(
            self, opening=replace(text, text=text.text[:_OPENING_CHARACTERS]), text=text, bodies=()
        )

    def _visible(self, renderer: Renderer, keep_links: bool, limit: int) -> VisibleText:
        assert not self.is_outline
        return visible_text(
            renderer, replace(self.headers, bodies=self.bodies), keep_links=keep_links, limit=limit
        )

    @cached_property
    def size(self) -> int:
        """In bytes of memory, with an allowance for the objects around each text."""
        people = (*(self.facts.senders or ()), *(self.facts.recipients or ()))
        texts = [
            *(text for header in self.headers.headers for text in header),
            *people,
            *(body.content for body in self.bodies),
            *(self.facts.subject, self.header_summary, self.attachment_lines),
            *(visible.text for visible in {self.opening, self.text} if visible),
        ]
        return 2500 + 300 * len(people) + sum(sys.getsizeof(text) + 48 for text in texts)


def parse_raw(resource: dict[str, Any]) -> Message:
    """Takes the content out of `resource`, so that it is not held in memory twice."""
    with _parse_lock:
        return parse(urlsafe_b64decode(resource.pop("raw", "") + "=="))
