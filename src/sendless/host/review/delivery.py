"""The steps of a send, for the terminal and the page.

The gate gets the approval before the send lane does, so its log has every send, and of two people who approve
at once only one gets further.
"""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple

from sendless.host.common.send_packet import RawMessage
from sendless.host.common.wire import Code, LaneError
from sendless.host.review.pending import PendingRequest

Receipt = Mapping[str, Any]  # with "unreported", if the gate could not be told


class Offer(NamedTuple):
    packet: Mapping[str, Any]
    raw: bytes
    written_to: Mapping[str, bool | None]  # by recipient. None if Sent could not be searched.


class Stale(Exception):
    """The draft has changed or gone since the agent asked, and the request has been closed."""


def fetch_offer(item: PendingRequest) -> Offer:
    requested = item["detail"]["about"]
    try:
        found = item.call_send_lane("fetch_draft", draft_id=requested["draft_id"])
    except LaneError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        found = None
    if not found or found["message_id"] != requested["message_id"]:
        item.call_gate("decide", verdict="stale")
        what = "changed" if found else "been sent or deleted"
        raise Stale(f"The draft has {what} since the agent asked, so this request is closed.")
    raw, packet = base64.b64decode(found["raw"]), found["packet"]
    draft = RawMessage(found["message_id"], found["thread_id"], raw)
    if draft.digest(packet["account"], requested["draft_id"]) != packet["digest"]:
        raise LaneError(Code.FAILED, "The send lane's packet is not for the draft that came with it.")
    return Offer(packet, raw, found["written_to"])


def source(item: PendingRequest) -> bytes:
    """Of a draft that the send lane does not offer."""
    draft_id = item["detail"]["about"]["draft_id"]
    return base64.b64decode(item.call_send_lane("draft_source", draft_id=draft_id))


def send(item: PendingRequest, packet: Mapping[str, Any], passkey: str | None = None) -> Receipt:
    signed = {"passkey": passkey} if passkey else {}
    if item.call_gate("decide", verdict="approve", packet=packet, **signed) != "sending":
        return {"state": "not_sent", "reason": "The agent's rules have changed since it asked."}
    try:
        receipt = item.call_send_lane("send_draft", **packet)
    except LaneError as error:
        try:
            receipt = item.call_send_lane("outcome", key=packet["key"])
        except LaneError:
            receipt = {"state": "held", "reason": error.message}
        if receipt["state"] == "not_sent":
            receipt["reason"] = error.message
    return _report_to_gate(item, packet["key"], receipt)


def resume(item: PendingRequest) -> Receipt:
    """Look up the outcome of an approved send for which the gate has no receipt."""
    key = item["outcome"]["packet"]["key"]
    receipt: Receipt = item.call_send_lane("outcome", key=key)
    return receipt if receipt["state"] == "offered" else _report_to_gate(item, key, receipt)


def settle(item: PendingRequest, *, sent: bool) -> Receipt:
    key = item["outcome"]["packet"]["key"]
    return _report_to_gate(item, key, item.call_send_lane("settle", key=key, sent=sent))


def _report_to_gate(item: PendingRequest, key: str, receipt: Receipt) -> Receipt:
    fields = {name: receipt[name] for name in ("state", "reason", "message_id", "proved") if name in receipt}
    try:
        item.call_gate("report", key=key, **fields)
    except LaneError:
        return {**receipt, "unreported": True}
    return receipt
