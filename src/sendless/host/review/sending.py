"""From a request to a receipt. The gate hears of the approval first, so that its log misses no send."""

import base64
from collections.abc import Mapping
from typing import Any

from sendless.host.common.wire import Code, LaneError
from sendless.host.mail.parse import parse
from sendless.host.review import message_view, screen
from sendless.host.review.pending import Item

Receipt = Mapping[str, Any]


def review(item: Item) -> None:
    if (offer := _fetch(item)) is None:
        return
    raw, packet = base64.b64decode(offer["raw"]), offer["packet"]
    message = parse(raw)
    screen.field("Mailbox", packet["account"])
    while True:
        shown = message_view.show_draft(message, offer["written_to"])
        if obstacle := message.unreadable or ("" if shown else "it has no recipient"):
            screen.warn(f"It cannot be sent from here: {obstacle}.")
        word = screen.choose(*([] if obstacle else ["send"]), "deny", "source")
        if word != "source":
            break
        screen.quote("Source", raw.decode(errors="replace").replace("\r\n", "\n"))
    if word == "deny":
        deny(item)
    elif word == "send":
        # The recipients on the screen, and not the lane's own list, are those that the person approves.
        _announce(send(item, {**packet, "recipients": shown}))


def deny(item: Item) -> None:
    item.tell("decide", verdict="deny", note=screen.ask("A note for the agent, or Enter for none:")[:1000])
    screen.say("Denied.")


def send(item: Item, packet: Mapping[str, Any]) -> Receipt:
    if item.tell("decide", verdict="approve", packet=packet) != "sending":
        return {"state": "not_sent", "reason": "The agent's rules have changed since it asked."}
    try:
        receipt = item.send_lane("send_draft", **packet)
    except LaneError as error:
        try:
            receipt = item.send_lane("outcome", key=packet["key"])
        except LaneError:
            receipt = {"state": "held", "reason": error.message}
        if receipt["state"] == "not_sent":
            receipt["reason"] = error.message
    return _report(item, packet["key"], receipt)


def resume(item: Item) -> Receipt:
    """Learn what became of an approval whose outcome the gate does not have."""
    key = item["outcome"]["packet"]["key"]
    receipt: Receipt = item.send_lane("outcome", key=key)
    return receipt if receipt["state"] == "offered" else _report(item, key, receipt)


def review_held(item: Item) -> None:
    packet = item["outcome"]["packet"]
    screen.field("To", ", ".join(packet["recipients"]))
    screen.field("Approver", packet["approver"])
    _announce(receipt := resume(item))
    if receipt["state"] == "held":
        screen.say('Look in Gmail. If it did not leave, "unsent" lets it be approved again.')
        if word := screen.choose("sent", "unsent"):
            settled = item.send_lane("settle", key=packet["key"], sent=word == "sent")
            _announce(_report(item, packet["key"], settled))


def _fetch(item: Item) -> Mapping[str, Any] | None:
    """None unless the draft is still the one that the agent's rules saw."""
    asked = item["detail"]["about"]
    try:
        offer: Mapping[str, Any] = item.send_lane("fetch_draft", draft_id=asked["draft_id"])
        if offer["message_id"] == asked["message_id"]:
            return offer
        screen.say("The draft has changed since the agent asked, so this request is closed.")
    except LaneError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        screen.say("The draft has been sent or deleted since the agent asked, so this request is closed.")
    item.tell("decide", verdict="stale")
    return None


def _report(item: Item, key: str, receipt: Receipt) -> Receipt:
    known = {name: receipt[name] for name in ("state", "reason", "message_id", "proved") if name in receipt}
    try:
        item.tell("report", key=key, **known)
    except LaneError:
        screen.warn("The gate could not be told of the outcome. The next review will tell it.")
    return receipt


def _announce(receipt: Receipt) -> None:
    state, reason = receipt["state"], receipt["reason"]
    if state == "sent" and receipt["proved"]:
        screen.say(
            f"Sent as message {receipt['message_id']}. The copy in Sent is what was approved.", screen.GREEN
        )
        screen.field("Digest", receipt["packet"]["digest"])
    elif state == "held":
        screen.say(f"Held: it may have been sent, and will not be tried again. {reason}", screen.YELLOW)
        screen.say("Each review looks in Sent for it.")
    elif state == "offered":
        screen.say("That approver is sending it now, or was cut off. Their packet expires within 15 minutes.")
    elif state == "not_sent":
        screen.say(f"Not sent. {reason}", screen.YELLOW)
    else:
        screen.say(reason, screen.RED if state == "altered" else "")
