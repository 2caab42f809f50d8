"""Reviews a send request. The gate gets the approval before the send lane, so its log has every send."""

import base64
from collections.abc import Mapping
from typing import Any

from sendless.host.common.send_packet import RawMessage
from sendless.host.common.wire import Code, LaneError
from sendless.host.renderer.client import RendererUnavailable
from sendless.host.review import message_view, screen
from sendless.host.review.pending import PendingRequest

Receipt = Mapping[str, Any]


def review(item: PendingRequest) -> None:
    try:
        if (offer := _fetch_draft(item)) is None:
            return
    except LaneError as error:
        if error.code not in (Code.TOO_LARGE, Code.BUSY):
            raise
        _review_refused(item, error)
        return
    raw, packet = base64.b64decode(offer["raw"]), offer["packet"]
    draft = RawMessage(offer["message_id"], offer["thread_id"], raw)
    if draft.digest(packet["account"], item["detail"]["about"]["draft_id"]) != packet["digest"]:
        raise LaneError(Code.FAILED, "The send lane's packet is not for the draft that came with it.")
    screen.field("Mailbox", packet["account"])
    while True:
        try:
            shown = _show_draft(item, raw, offer["written_to"])
        except RendererUnavailable as error:
            _review_refused(item, LaneError(Code.BUSY, str(error)), raw)
            return
        if (choice := screen.choose(*(["send"] if shown else []), "deny", "source")) != "source":
            break
        _show_source(raw)
    if choice == "deny":
        deny(item)
    elif choice == "send":
        # The person approves the recipients that were shown. The lane refuses if its own list differs.
        _show_receipt(send(item, {**packet, "recipients": shown}))


def _show_draft(item: PendingRequest, raw: bytes, written_to: Mapping[str, bool | None]) -> list[str]:
    """Returns the recipients that were shown, or none if it cannot be sent."""
    message = message_view.outline(item.renderer, raw)
    shown = message_view.show_draft(item.renderer, message, written_to)
    if problem := message.unreadable or ("" if shown else "it has no recipient"):
        screen.warn(f"It cannot be sent from here: {problem:.100}.")
    return [] if problem else shown


def _review_refused(item: PendingRequest, refusal: LaneError, raw: bytes | None = None) -> None:
    """A draft that cannot be shown cannot be sent. Its source can be read, and it can be denied."""
    screen.warn(refusal.message)
    while (choice := screen.choose("deny", "source")) == "source":
        draft_id = item["detail"]["about"]["draft_id"]
        _show_source(raw or base64.b64decode(item.call_send_lane("draft_source", draft_id=draft_id)))
    if choice == "deny":
        deny(item)
    elif refusal.code is Code.BUSY:
        raise LaneError(Code.BUSY, "It was not reviewed, and stays open.")


def _show_source(raw: bytes) -> None:
    screen.quote("Source", raw.decode(errors="replace").replace("\r\n", "\n"))


def deny(item: PendingRequest) -> None:
    note = screen.prompt("A note for the agent, or Enter for none:")
    item.call_gate("decide", verdict="deny", note=note[:1000])
    screen.show("Denied.")


def send(item: PendingRequest, packet: Mapping[str, Any]) -> Receipt:
    if item.call_gate("decide", verdict="approve", packet=packet) != "sending":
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


def review_held(item: PendingRequest) -> None:
    receipt = resume(item)
    if packet := receipt.get("packet", {}):  # the send lane's record, and not the gate's
        screen.field("To", ", ".join(packet["recipients"]))
        screen.field("Approver", packet["approver"])
    _show_receipt(receipt)
    if receipt["state"] == "held":
        screen.show('Look in Gmail. If it did not leave, "unsent" lets it be approved again.')
        if choice := screen.choose("sent", "unsent"):
            settled = item.call_send_lane("settle", key=packet["key"], sent=choice == "sent")
            _show_receipt(_report_to_gate(item, packet["key"], settled))


def _fetch_draft(item: PendingRequest) -> Mapping[str, Any] | None:
    """Closes the request and returns None if the draft has changed or gone since the agent asked."""
    requested = item["detail"]["about"]
    try:
        offer: Mapping[str, Any] = item.call_send_lane("fetch_draft", draft_id=requested["draft_id"])
        if offer["message_id"] == requested["message_id"]:
            return offer
        screen.show("The draft has changed since the agent asked, so this request is closed.")
    except LaneError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        screen.show("The draft has been sent or deleted since the agent asked, so this request is closed.")
    item.call_gate("decide", verdict="stale")
    return None


def _report_to_gate(item: PendingRequest, key: str, receipt: Receipt) -> Receipt:
    fields = {name: receipt[name] for name in ("state", "reason", "message_id", "proved") if name in receipt}
    try:
        item.call_gate("report", key=key, **fields)
    except LaneError:
        screen.warn("The gate could not be told of the outcome. The next review will tell it.")
    return receipt


def _show_receipt(receipt: Receipt) -> None:
    state, reason = receipt["state"], receipt["reason"]
    if state == "sent" and receipt["proved"]:
        screen.show(
            f"Sent as message {receipt['message_id']}. The copy in Sent is what was approved.", screen.GREEN
        )
        screen.field("Digest", receipt["packet"]["digest"])
    elif state == "held":
        screen.show(f"Held: it may have been sent, and will not be tried again. {reason}", screen.YELLOW)
        screen.show("Each review looks in Sent for it.")
    elif state == "offered":
        screen.show(
            "That approver is sending it now, or was cut off. Their packet expires within 15 minutes."
        )
    elif state == "not_sent":
        screen.show(f"Not sent. {reason}", screen.YELLOW)
    else:
        screen.show(reason, screen.RED if state == "altered" else "")
