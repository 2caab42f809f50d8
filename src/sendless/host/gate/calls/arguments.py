"""Argument types that several tools share. A model's name and docstring appear in its JSON schema."""

from typing import Annotated

from pydantic import Field

from sendless.host.policy.model import StrictModel

GmailId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$", max_length=64)]
IdempotencyKey = Annotated[
    str,
    Field(
        min_length=1,
        max_length=200,
        pattern=r"^[^\x00-\x1f\x7f]+$",
        description="A name of your choice for this one request. A retry has to use the same key.",
    ),
]


class Arguments(StrictModel):
    """The base for a tool that works on one mailbox."""

    mailbox: str | None = Field(
        None, max_length=320, description="Needed only if you have several mailboxes."
    )
