"""The tools that show a shared mailbox's set-up. No tool can change it."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from sendless.host.gate import send_as
from sendless.host.gate.call import Answer, Call
from sendless.host.gate.fetch import label_names
from sendless.host.gate.tools.declaration import Arguments, tool
from sendless.host.mail.paging import largest_fitting
from sendless.host.mail.sanitize import clean_line


@tool
def list_identities(call: Call, arguments: Arguments) -> Answer:
    """List your own addresses. You see their mail and no other, and your drafts are from one of them.

    The first is the default. A draft gets its address's name, Reply-To and signature without your help.
    """
    registry = send_as.verified(call, fresh=True)

    def described(address: str) -> dict[str, object]:
        if (identity := registry.get(address)) is None:
            return {"address": address, "verified": False}
        return {
            "address": address,
            "verified": True,
            "name": clean_line(identity.name),
            "reply_to": clean_line(identity.reply_to, keep_links=True) or None,
            "has_signature": bool(identity.signature),
        }

    return {"identities": [described(address) for address in call.policy.identities]}


class FilterArguments(Arguments):
    start: int = Field(0, ge=0, description="The `next_start` of the previous answer.")


@tool
def list_filters(call: Call, arguments: FilterArguments) -> Answer:
    """List the mailbox's filters: what each matches, and what it does. Only the owner can change them."""
    listed = (call.lane("read", "list_filters")["filters"] or [])[arguments.start :]
    filters = [_filter(call, each) for each in listed]
    count = largest_fitting(lambda count: filters[:count], len(filters))
    return {"filters": filters[:count], "next_start": arguments.start + count if filters[count:] else None}


def _filter(call: Call, entry: Mapping[str, Any]) -> dict[str, object]:
    action = entry.get("action") or {}
    return {
        "matches": {name: clean_line(str(value)) for name, value in (entry.get("criteria") or {}).items()},
        "adds": [clean_line(name) for name in label_names(call, action.get("addLabelIds") or ())],
        "removes": [clean_line(name) for name in label_names(call, action.get("removeLabelIds") or ())],
        "forwards": bool(action.get("forward")),
    }


TOOLS = (list_identities, list_filters)
