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
from sendless.host.renderer.visible import VisibleText, visible_text

HEADER_CHARACTERS = 4000
# Parsing takes several times a message's size in memory, and gains nothing from threads.
_parse_lock = threading.Lock()


@dataclass(frozen=True)
class Parsed:
    """It has no attachment's bytes, and once `text` has been made it has no body either."""

    headers: Message
    facts: Facts  # without labels, age and ownership
    verdicts: Verdicts
    header_lines: str
    attachment_lines: str
    attachment_count: int
    bodies: tuple[Body, ...]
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
            header_lines(message, keep_links=keep_links, width=HEADER_CHARACTERS),
            attachment_lines(message.attachments, keep_links=keep_links),
            len(message.attachments),
            tuple(body for body in message.bodies if body.shown),
        )

    def as_outline(self) -> Self:
        return replace(self, bodies=(), is_outline=True)

    def with_text(self, *, keep_links: bool) -> Self:
        assert not self.is_outline
        text = visible_text(replace(self.headers, bodies=self.bodies), keep_links=keep_links)
        return replace(self, bodies=(), text=text)

    @cached_property
    def size(self) -> int:
        """In bytes of memory, with an allowance for the objects around each text."""
        texts = [
            *(text for header in self.headers.headers for text in header),
            *(self.facts.senders or ()),
            *(self.facts.recipients or ()),
            *(body.content for body in self.bodies),
            *(self.facts.subject, self.header_lines, self.attachment_lines, self.text and self.text.text),
        ]
        return 2000 + sum(sys.getsizeof(text) + 48 for text in texts)


def parse_raw(resource: dict[str, Any]) -> Message:
    """Takes the content out of `resource`, so that it is not held in memory twice."""
    with _parse_lock:
        return parse(urlsafe_b64decode(resource.pop("raw", "") + "=="))
