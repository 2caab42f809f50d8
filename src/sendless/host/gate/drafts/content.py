"""What a draft says, in the one form in which the draft asked for and the draft found are compared."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sendless.host.gate.digest import digest
from sendless.host.mail.message import Address, Message

FIELDS: tuple[Literal["to", "cc", "bcc"], ...] = ("to", "cc", "bcc")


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
    def found(cls, message: Message, thread_id: str) -> "Content":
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
        return [(field, recipient) for field in FIELDS for recipient in getattr(self, field)]

    def fingerprint(self) -> dict[str, str]:
        """A digest of each part, blind only to what mail software may change without changing the mail."""
        parts: dict[str, object] = {
            "from": (self.sender, self.reply_to.lower()),
            "to": _people(self.to),
            "cc": _people(self.cc),
            "bcc": _people(self.bcc),
            "subject": unfolded(self.subject),
            "text": normal_body(self.text),
            "html": normal_body(self.html),
            "attachments": sorted((file.name, file.sha256) for file in self.files),
            "thread": (self.thread_id, self.in_reply_to),
        }
        return {name: digest(part) for name, part in parts.items()}


def _people(recipients: Iterable[Address]) -> list[tuple[str, str]]:
    return sorted((address.lower(), unfolded(name)) for name, address in recipients)


def differences(asked: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    return [part for part in asked if found[part] != asked[part]]


def one_line(text: str) -> str:
    """Fit for a header: each run of control characters becomes a space."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text).strip()


def unfolded(text: str) -> str:
    """For comparing headers, since folding one may change its runs of spaces."""
    return re.sub(" +", " ", one_line(text))


def normal_body(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).lstrip("\ufeff").rstrip()
