"""The arguments that create_draft and update_draft share."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from sendless.host.gate.calls.arguments import Arguments, IdempotencyKey
from sendless.host.gate.drafts import addresses
from sendless.host.gate.drafts.content import RECIPIENT_FIELDS, normalize_body, one_line
from sendless.host.gate.store.digest import digest
from sendless.host.mail.message import Address

Mode = Literal["new", "reply", "reply_all", "forward"]
BodyFormat = Literal["plain", "html"]


def _validate_recipient(entry: str) -> str:
    addresses.parse(entry)
    return entry


def _validate_subject(subject: str) -> str:
    if "\n" in subject.strip() or "\r" in subject.strip():
        raise ValueError("a subject is one line")
    return one_line(subject)


def _validate_body(body: str) -> str:
    if "\0" in body:
        raise ValueError("a body cannot hold a NUL character")
    return normalize_body(body)


Recipient = Annotated[str, Field(max_length=500), AfterValidator(_validate_recipient)]
Recipients = Annotated[list[Recipient], Field(max_length=100)]
Subject = Annotated[str, Field(max_length=500), AfterValidator(_validate_subject)]
Body = Annotated[str, Field(max_length=200_000), AfterValidator(_validate_body)]
FileNames = Annotated[list[Annotated[str, Field(max_length=400)]], Field(max_length=20)]


class DraftArguments(Arguments):
    idempotency_key: IdempotencyKey
    to: Recipients | None = Field(
        None, description='One per entry: "a@example.com" or "Name <a@example.com>".'
    )
    cc: Recipients | None = None
    bcc: Recipients | None = None
    subject: Subject | None = Field(None, description="Leave it out of a reply.")
    body: Body | None = None
    body_format: BodyFormat | None = Field(None, description="What `body` is written in. At first, plain.")
    attachments: FileNames | None = Field(None, description="The files, as create_draft's description says.")

    def recipients(self) -> dict[str, tuple[Address, ...]]:
        """Only the fields that the agent gave."""
        given = self.model_dump(include=set[str](RECIPIENT_FIELDS), exclude_none=True)
        return {field: tuple(map(addresses.parse, entries)) for field, entries in given.items()}

    def request_digest(self) -> str:
        """The same for calls that differ only in spelling, such as the order of recipients."""
        return digest(self._normalized())

    def _normalized(self) -> dict[str, Any]:
        fields = self.model_dump(exclude={"idempotency_key", "mailbox"}, exclude_defaults=True)
        for field, people in self.recipients().items():
            fields[field] = sorted((address.lower(), name) for name, address in people)
        return fields
