"""What the renderer's operations on whole messages return. Callers import these, and none of the parsers."""

from typing import NamedTuple

TOO_COSTLY = "it takes too much time or memory to parse"  # for a call that ends in RenderFailed
FINGERPRINT_PARTS = ("from", "reply-to", "to", "cc", "bcc", "subject", "thread", "body", "attachments")


class Examination(NamedTuple):
    """What the send lane needs to know of a message."""

    recipients: list[str]
    fingerprint: dict[str, str]  # a digest for each of FINGERPRINT_PARTS
    unreadable: str = ""  # why it has neither, if it exceeds a limit


class Header(NamedTuple):
    name: str  # in lower case
    value: str  # decoded


class Person(NamedTuple):
    header: str  # such as "reply-to"
    name: str
    address: str


class Heading(NamedTuple):
    """What a list shows of a message."""

    subject: str
    people: list[Person]  # the first few of From and of To


class Text(NamedTuple):
    is_html: bool
    content: str


class File(NamedTuple):
    name: str
    content_type: str
    size: int
    sha256: str


class Outline(NamedTuple):
    """What an approver is shown of a message. Its HTML is still source."""

    headers: list[Header]
    people: list[Person]
    bodies: list[Text]  # every alternative
    files: list[File]
    unreadable: str = ""  # why it has at most some headers, if it exceeds a limit
