"""The labels and filters that a site declares for a mailbox."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from sendless.host.policy.model import StrictModel
from sendless.site import values

_SYSTEM_LABELS = r"inbox|trash|bin|spam|sent|drafts?|unread|starred|important|chats?|category_\w+"


def _check_label(name: str) -> str:
    parts = name.split("/")
    if len(name) > 225 or not name.isprintable() or not all(part and part == part.strip() for part in parts):
        raise ValueError(
            f"{values.quoted(name)} is not a label's name. "
            "Use up to 225 printable characters, with / between levels and no space at either end of one."
        )
    if re.fullmatch(_SYSTEM_LABELS, parts[0].casefold()):
        raise ValueError(f"{values.quoted(parts[0])} is one of Gmail's own labels. Choose another name.")
    return name


Label = Annotated[str, AfterValidator(_check_label)]


class Filter(StrictModel):
    to: values.Account = Field(description="An alias or plus-address, and never the mailbox's own address.")
    label: Label = Field(description="What mail to that address is labelled. It is made if it is missing.")
    skip_inbox: StrictBool = Field(False, description="Keep that mail out of the inbox.")

    @model_validator(mode="before")
    @classmethod
    def _refuse_forwarding(cls, table: object) -> object:
        if isinstance(table, dict) and any("forward" in str(key) for key in table):
            raise ValueError(
                "A filter cannot forward: mail would leave with no person's say. Remove that key."
            )
        return table


class Mailroom(StrictModel):
    labels: tuple[Label, ...] = Field((), description="Labels to make, besides those of the filters.")
    filters: tuple[Filter, ...] = Field((), description="One for each address that is to be sorted.")

    @model_validator(mode="after")
    def _refuse_duplicate_addresses(self) -> Self:
        values.distinct(tuple(declared.to for declared in self.filters))
        return self
