"""What an agent may say about a draft."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sendless.host.gate.digest import digest
from sendless.host.gate.drafts import addresses
from sendless.host.gate.drafts.content import FIELDS, normal_body, one_line
from sendless.host.gate.idempotency import Key
from sendless.host.gate.tools.declaration import Arguments, GmailId
from sendless.host.mail.message import Address

Mode = Literal["new", "reply", "reply_all", "forward"]
BodyFormat = Literal["plain", "html"]


def _recipient(entry: str) -> str:
    addresses.parse(entry)
    return entry


def _subject(subject: str) -> str:
    if "\n" in subject.strip() or "\r" in subject.strip():
        raise ValueError("a subject is one line")
    return one_line(subject)


def _body(body: str) -> str:
    if "\0" in body:
        raise ValueError("a body cannot hold a NUL character")
    return normal_body(body)


Recipients = Annotated[
    list[Annotated[str, Field(max_length=500), AfterValidator(_recipient)]], Field(max_length=100)
]
Subject = Annotated[str, Field(max_length=500), AfterValidator(_subject)]
Body = Annotated[str, Field(max_length=200_000), AfterValidator(_body)]
FileNames = Annotated[list[Annotated[str, Field(max_length=400)]], Field(max_length=20)]


class DraftArguments(Arguments):
    idempotency_key: Key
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
        """Only the fields that were mentioned."""
        mentioned = {field: entries for field in FIELDS if (entries := getattr(self, field)) is not None}
        return {field: tuple(map(addresses.parse, entries)) for field, entries in mentioned.items()}

    def request(self) -> str:
        """The same for calls that differ only in spelling, such as the order of recipients."""
        return digest(self._meaning())

    def _meaning(self) -> dict[str, Any]:
        meaning = self.model_dump(exclude={"idempotency_key", "mailbox"}, exclude_defaults=True)
        for field, people in self.recipients().items():
            meaning[field] = sorted((address.lower(), name) for name, address in people)
        return meaning


class CreateArguments(DraftArguments):
    mode: Mode = "new"
    from_address: str | None = Field(
        None, max_length=254, description="Only if you have several identities, and never in a reply."
    )
    message_id: GmailId | None = Field(None, description="The message to answer or forward.")
    thread_id: GmailId | None = Field(None, description="In place of message_id: that thread's last message.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.mode == "new" and (self.message_id or self.thread_id):
            raise ValueError("with message_id or thread_id, set mode to reply, reply_all or forward")
        if self.mode != "new" and bool(self.message_id) == bool(self.thread_id):
            raise ValueError(f"mode {self.mode} needs either message_id or thread_id")
        needed = {"new": ("subject", "body"), "forward": ()}.get(self.mode, ("body",))
        if missing := [name for name in needed if not getattr(self, name)]:
            raise ValueError(f"{' and '.join(missing)} cannot be empty")
        return self

    def _meaning(self) -> dict[str, Any]:
        """In a new draft, what is empty is as good as left out."""
        meaning = {**super()._meaning(), "body_format": self.body_format or "plain"}
        return {name: value for name, value in meaning.items() if value}


class UpdateArguments(DraftArguments):
    draft_id: GmailId

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self._meaning().keys() == {"draft_id"}:
            raise ValueError("name at least one field to change")
        if self.body_format and self.body is None:
            raise ValueError("body_format goes with a new body")
        return self
