"""A draft's content, in the form in which the requested draft and the stored one are compared."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sendless.host.gate.store.digest import digest
from sendless.host.mail.message import Address, Message

RECIPIENT_FIELDS: tuple[Literal["to", "cc", "bcc"], ...] = ("to", "cc", "bcc")


class File(NamedTuple):
    name: str
    data: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True)
class Content:
    to: tuple[Address, ...] = ()
    cc: tuple[Address, ...] = ()
    bcc: tuple[Address, ...] = ()
    subject: str = ""
    text: str = ""
    html: str = ""
    files: tuple[File, ...] = ()
    # Both are empty unless it is a reply. Gmail picks the thread of any other draft.
    thread_id: str = ""
    in_reply_to: str = ""
    sender: str = ""  # in lower case. gog adds the display name from Gmail's settings.
    reply_to: str = ""

    @classmethod
    def from_message(cls, message: Message, thread_id: str) -> "Content":
        return cls(
            message.to,
            message.cc,
            message.bcc,
            message.subject,
            message.text or "",
            message.html or "",
            tuple(File(file.filename, file.data) for file in message.attachments),
            thread_id if message.in_reply_to else "",
            message.in_reply_to,
            "".join(author.address.lower() for author in message.addresses("from")[-1:]),
            ",".join(person.address.lower() for person in message.reply_to),
        )

    @property
    def recipients(self) -> list[tuple[str, Address]]:
        return [(field, recipient) for field in RECIPIENT_FIELDS for recipient in getattr(self, field)]

    @property
    def addresses(self) -> dict[str, list[str]]:
        return {field: [person.address for person in getattr(self, field)] for field in RECIPIENT_FIELDS}

    def fingerprint(self) -> dict[str, str]:
        """A digest of each part. It ignores only what mail software may change in transit."""
        parts: dict[str, object] = {
            "from": (self.sender, self.reply_to.lower()),
            "to": _normalize_recipients(self.to),
            "cc": _normalize_recipients(self.cc),
            "bcc": _normalize_recipients(self.bcc),
            "subject": unfolded(self.subject),
            "text": normalize_body(self.text),
            "html": normalize_body(self.html),
            "attachments": sorted((file.name, file.sha256) for file in self.files),
            "thread": (self.thread_id, self.in_reply_to),
        }
        return {name: digest(part) for name, part in parts.items()}


def _normalize_recipients(recipients: Iterable[Address]) -> list[tuple[str, str]]:
    return sorted((address.lower(), unfolded(name)) for name, address in recipients)


def differences(asked: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    return [part for part in asked if found[part] != asked[part]]


def one_line(text: str) -> str:
    """Make text safe for a header: each run of control characters becomes a space."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text).strip()


def unfolded(text: str) -> str:
    """For comparing headers, since folding one may change its runs of spaces."""
    return re.sub(" +", " ", one_line(text))


def normalize_body(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).lstrip("\ufeff").rstrip()
