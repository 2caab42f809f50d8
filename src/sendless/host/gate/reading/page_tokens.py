"""Paged answers. The gate keeps each position, and gives the agent a random token for it.

A token that held the position would reveal how many blocked messages came before it.
"""

import secrets
from collections.abc import Mapping
from typing import Annotated, TypeVar

from pydantic import Field

from sendless.host.common.refusal import Refusal
from sendless.host.gate.calls.call import Call
from sendless.host.mail.paging import as_json

T = TypeVar("T")

PageToken = Annotated[
    str | None,
    Field(max_length=512, description="The next_page_token of the previous answer. Leave out at first."),
]


def page_json(answer: Mapping[str, object], token: str | None) -> str:
    return as_json({**answer, "next_page_token": token} if token else answer)


def save_position(call: Call, subject: str, position: object) -> str | None:
    """Returns a token that is valid only for the same mailbox, tool and `subject`, such as a query."""
    if position is None:
        return None
    token = secrets.token_hex(8)
    key = (call.mailbox, call.request.tool, subject, token)
    call.context.page_positions.put(key, (position, call.request.approval))
    return token


def load_position(call: Call, subject: str, token: str | None, default: T) -> T:
    """Also restores the approval of the first page, which covers the later ones."""
    if not token:
        return default
    if (saved := call.context.page_positions.get((call.mailbox, call.request.tool, subject, token))) is None:
        raise Refusal("That page_token has expired, or is from another call. Leave it out to start again.")
    position: T = saved[0]
    if approval := call.request.approval or saved[1]:
        call.request.approval = approval
        call.add_to_log(approver=approval.approver, approval_id=approval.id)
    return position
