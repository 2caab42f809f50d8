"""A mailbox's verified addresses, from Gmail's "Send mail as" list."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sendless.host.gate.calls.call import Call


@dataclass(frozen=True)
class SendAs:
    address: str  # in lower case
    name: str = ""
    reply_to: str = ""
    signature: str = ""  # HTML
    is_default: bool = False


def verified(call: Call) -> Mapping[str, SendAs]:
    """Keyed by address."""
    return {entry.address: entry for entry in map(_send_as, filter(_is_verified, call.gmail.send_as()))}


def _is_verified(entry: Mapping[str, Any]) -> bool:
    """Gmail gives no status for the primary address, nor for an alias that a Workspace domain vouches for."""
    status = entry.get("verificationStatus")
    return status == "accepted" or (not status and "smtpMsa" not in entry)


def _send_as(entry: Mapping[str, Any]) -> SendAs:
    name, reply_to, signature = (
        entry.get(x, "").strip() for x in ("displayName", "replyToAddress", "signature")
    )
    return SendAs(entry["sendAsEmail"].lower(), name, reply_to, signature, bool(entry.get("isDefault")))
