"""The tools that show a shared mailbox's addresses and filters. No tool can change them."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from sendless.host.gate.calls.arguments import Arguments
from sendless.host.gate.calls.call import Answer, Call
from sendless.host.gate.reading import send_as
from sendless.host.gate.tools.declaration import READS_SETTINGS, Family
from sendless.host.mail.paging import fitting
from sendless.host.mail.sanitize import clean_line
from sendless.host.policy.model import Policy

family = Family(position=2)


def _shares_a_mailbox(policy: Policy, _: object) -> bool:
    return bool(policy.identities or policy.triage) and policy.allows("search")


@family.tool(action=None, lane="read", hints=READS_SETTINGS, offered_if=_shares_a_mailbox)
def list_identities(call: Call, arguments: Arguments) -> Answer:
    """List your own addresses. You see their mail and no other, and your drafts are from one of them.

    The first is the default. A draft gets its address's name, Reply-To and signature without your help.
    """
    registry = send_as.verified(call)

    def describe(address: str) -> dict[str, object]:
        if (identity := registry.get(address)) is None:
            return {"address": address, "verified": False}
        return {
            "address": address,
            "verified": True,
            "name": clean_line(identity.name),
            "reply_to": clean_line(identity.reply_to, keep_links=True) or None,
            "has_signature": bool(identity.signature),
        }

    return {"identities": [describe(address) for address in call.policy.identities]}


class FilterArguments(Arguments):
    start: int = Field(0, ge=0, description="The `next_start` of the previous answer.")


@family.tool(action=None, lane="read", hints=READS_SETTINGS, offered_if=_shares_a_mailbox)
def list_filters(call: Call, arguments: FilterArguments) -> Answer:
    """List the mailbox's filters: what each matches, and what it does. Only the owner can change them."""
    listed = (call.lanes.query("read", "list_filters")["filters"] or [])[arguments.start :]
    filters = [_describe_filter(call, each) for each in listed]
    page = fitting(filters)
    return {"filters": page, "next_start": arguments.start + len(page) if filters[len(page) :] else None}


def _describe_filter(call: Call, entry: Mapping[str, Any]) -> dict[str, object]:
    action = entry.get("action") or {}
    return {
        "matches": {name: clean_line(str(value)) for name, value in (entry.get("criteria") or {}).items()},
        "adds": [clean_line(name) for name in call.gmail.label_names(action.get("addLabelIds") or ())],
        "removes": [clean_line(name) for name in call.gmail.label_names(action.get("removeLabelIds") or ())],
        "forwards": bool(action.get("forward")),
    }
