"""A message as its sender wrote it. Nothing here is sanitized, so nothing here may be shown to a model."""

import email.utils
import re
from dataclasses import dataclass, field
from email.utils import getaddresses
from typing import Literal, NamedTuple

from sendless.host.mail.decoding import decode_words

# Python's security updates added a strict mode, which drops a whole header for one sloppy address.
LENIENT = {"strict": False} if getattr(email.utils, "supports_strict_parsing", False) else {}
_MESSAGE_ID = re.compile(r"<[!-;=?-~]+>")


class Address(NamedTuple):
    name: str
    address: str


@dataclass(frozen=True)
class Body:
    kind: Literal["plain", "html"]
    content: str  # with "\n" for every line ending
    shown: bool  # false for an alternative that a mail program does not display


@dataclass(frozen=True)
class Attachment:
    filename: str  # empty if the sender gave none
    content_type: str
    data: bytes
    content_id: str  # without angle brackets; empty if there is none
    inline: bool  # meant to be drawn within the body
    charset: str = ""

    @property
    def is_mail(self) -> bool:
        return self.content_type in ("message/rfc822", "message/global") or self._is_named(".eml")

    @property
    def is_calendar(self) -> bool:
        return self.content_type in ("text/calendar", "application/ics") or self._is_named(".ics")

    @property
    def is_report(self) -> bool:
        """What a bounce, a read receipt or a spam complaint says in fields."""
        return self.content_type.endswith(("delivery-status", "disposition-notification", "/feedback-report"))

    def _is_named(self, extension: str) -> bool:
        return self.filename.strip().lower().endswith(extension)


@dataclass(frozen=True)
class Message:
    headers: tuple[tuple[str, str], ...]  # from the top down: lower-case name, unfolded value
    bodies: tuple[Body, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    # Why it cannot be read, if it cannot. It then has some headers, and no body or attachment.
    unreadable: str = ""
    _addresses: dict[str, tuple[Address, ...]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def get_all(self, name: str) -> tuple[str, ...]:
        name = name.lower()
        return tuple([value for key, value in self.headers if key == name])

    def get(self, name: str) -> str:
        """The topmost header of this name, or an empty string."""
        return next(iter(self.get_all(name)), "")

    def addresses(self, name: str) -> tuple[Address, ...]:
        """Addresses are split before names are decoded, so an encoded name cannot add one."""
        if name.lower() not in self._addresses:
            self._addresses[name.lower()] = self._parse_addresses(name)
        return self._addresses[name.lower()]

    def _parse_addresses(self, name: str) -> tuple[Address, ...]:
        try:
            pairs = [pair for value in self.get_all(name) for pair in getaddresses([value], **LENIENT)]
        except RecursionError:  # comments or groups nested a thousand deep
            return ()
        found: dict[str, Address] = {}
        for display, address in pairs:
            if "@" in address:
                found[address.lower()] = Address(decode_words(display), address)
        return tuple(found.values())

    @property
    def subject(self) -> str:
        return decode_words(self.get("subject"))

    @property
    def sender(self) -> Address | None:
        """The one author. None where From is missing, or can be read as more than one address."""
        authors = self.addresses("from")
        return authors[0] if len(authors) == 1 else None

    @property
    def reply_to(self) -> tuple[Address, ...]:
        return self.addresses("reply-to")

    @property
    def to(self) -> tuple[Address, ...]:
        return self.addresses("to")

    @property
    def cc(self) -> tuple[Address, ...]:
        return self.addresses("cc")

    @property
    def bcc(self) -> tuple[Address, ...]:
        return self.addresses("bcc")

    @property
    def message_id(self) -> str:
        return next(iter(_MESSAGE_ID.findall(self.get("message-id"))), "")

    @property
    def in_reply_to(self) -> str:
        return next(iter(_MESSAGE_ID.findall(self.get("in-reply-to"))), "")

    @property
    def references(self) -> list[str]:
        """The ids of the messages that it follows, nearest first."""
        named = _MESSAGE_ID.findall(f"{self.get('references')} {self.get('in-reply-to')}")
        return list(dict.fromkeys(reversed(named)))

    @property
    def text(self) -> str | None:
        """Every plain part, whether or not a mail program would show it."""
        return self._joined("plain")

    @property
    def html(self) -> str | None:
        return self._joined("html")

    def _joined(self, kind: str) -> str | None:
        parts = [body.content for body in self.bodies if body.kind == kind]
        return "\n".join(parts) if parts else None
