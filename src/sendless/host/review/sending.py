"""Reviews a send request in the terminal."""

from collections.abc import Mapping

from sendless.host.common.wire import Code, LaneError
from sendless.host.renderer.client import RendererUnavailable
from sendless.host.review import delivery, message_view, screen
from sendless.host.review.delivery import Receipt
from sendless.host.review.pending import PendingRequest


def review(item: PendingRequest) -> None:
    try:
        packet, raw, written_to = delivery.fetch_offer(item)
    except delivery.Stale as stale:
        screen.show(str(stale))
        return
    except LaneError as error:
        if error.code not in (Code.TOO_LARGE, Code.BUSY):
            raise
        _review_refused(item, error)
        return
    screen.field("Mailbox", packet["account"])
    while True:
        try:
            shown = _show_draft(item, raw, written_to)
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
        _show_receipt(delivery.send(item, {**packet, "recipients": shown}))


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
        _show_source(raw or delivery.source(item))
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


def review_held(item: PendingRequest) -> None:
    receipt = delivery.resume(item)
    if packet := receipt.get("packet", {}):  # the send lane's record, and not the gate's
        screen.field("To", ", ".join(packet["recipients"]))
        screen.field("Approver", packet["approver"])
    _show_receipt(receipt)
    if receipt["state"] == "held":
        screen.show('Look in Gmail. If it did not leave, "unsent" lets it be approved again.')
        if choice := screen.choose("sent", "unsent"):
            _show_receipt(delivery.settle(item, sent=choice == "sent"))


def _show_receipt(receipt: Receipt) -> None:
    state, reason = receipt["state"], receipt["reason"]
    if receipt.get("unreported"):
        screen.warn("The gate could not be told of the outcome. The next review will tell it.")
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
