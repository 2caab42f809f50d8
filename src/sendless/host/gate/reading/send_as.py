"""A mailbox's verified addresses, from Gmail's "Send mail as" list."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sendless.host.common.operations import kit_profile
from sendless.host.gate.calls.call import Call


@dataclass(frozen=True)
class SendAs:
    address: str  # in lower case
    name: str = ""
    reply_to: str = ""
    signature: str = ""  # HTML


def verified(call: Call, *, fresh: bool = False) -> Mapping[str, SendAs]:
    """Keyed by address. gog's upstream read profile cannot list them, so it gives only the account's own."""
    if call.lanes.address("read").expected.gog.profile != kit_profile("read"):
        return {call.account.lower(): SendAs(call.account.lower())}
    key = (call.mailbox, "send-as")
    if fresh or (listed := call.context.gmail_settings.get(key)) is None:
        listed = call.context.gmail_settings.put(
            key, call.lanes.query("read", "list_send_as")["sendAs"] or []
        )
    return {entry.address: entry for entry in map(_send_as, filter(_is_verified, listed))}


def _is_verified(entry: Mapping[str, Any]) -> bool:
    """Gmail gives no status for the primary address, nor for an alias that a Workspace domain vouches for."""
    status = entry.get("verificationStatus")
    return status == "accepted" or (not status and "smtpMsa" not in entry)


def _send_as(entry: Mapping[str, Any]) -> SendAs:
    details = (entry.get(name, "").strip() for name in ("displayName", "replyToAddress", "signature"))
    return SendAs(entry["sendAsEmail"].lower(), *details)
