"""Sending a draft: a passkey signs for its digest, and the send lane gets the packet with that digest."""

from collections.abc import Mapping
from typing import Any

from starlette.responses import JSONResponse, Response

from sendless.host.common.wire import Code, LaneError
from sendless.host.page.context import OwnerVisit, Problem
from sendless.host.page.mail import SEND_UNITS
from sendless.host.page.passkeys import Rejected
from sendless.host.page.rendering import go_to
from sendless.host.page.screens.requests import ALREADY_DECIDED, path_of, refused
from sendless.host.review import delivery
from sendless.host.review.pending import PendingRequest


def challenge(visit: OwnerVisit) -> Response:
    item = visit.request()
    if item["state"] != "pending":
        raise Problem(409, "This has been decided already", "Reload to see how.")
    purpose = _purpose(item, _shown_packet(visit, item))
    return JSONResponse(dict(visit.context.ceremonies.assertion_options(purpose, visit.owner)))


def send(visit: OwnerVisit) -> Response:
    item = visit.request()
    try:
        if item["state"] != "pending":
            raise LaneError(Code.REFUSED, ALREADY_DECIDED)
        packet, answer = _shown_packet(visit, item), visit.form.get("answer", "")
        passkey = visit.context.ceremonies.verify(_purpose(item, packet), answer, visit.owner)
        visit.context.mail.forget_draft(item)
        receipt = delivery.send(item, packet, passkey.id)
    except Rejected:
        visit.flash("bad", "Your passkey's answer was not accepted, so nothing was sent. Try again.")
        return go_to(path_of(item))
    except LaneError as error:
        return refused(visit, error)
    return _show_receipt(visit, item, receipt)


def settle(visit: OwnerVisit) -> Response:
    """For a send whose outcome is unknown. Nothing here sends: "unsent" only lets it be approved again."""
    item, outcome = visit.request(), visit.form.get("outcome")
    if item["state"] not in ("sending", "held"):
        return go_to(path_of(item))
    visit.context.mail.pay(visit.agent(), item, SEND_UNITS)
    receipt = delivery.resume(item)
    if receipt["state"] == "held" and outcome in ("sent", "unsent"):
        receipt = delivery.settle(item, sent=outcome == "sent")
    elif receipt["state"] in ("held", "offered"):
        visit.flash("warn", "It is still not known whether it left.")
    return _show_receipt(visit, item, receipt)


def _shown_packet(visit: OwnerVisit, item: PendingRequest) -> dict[str, Any]:
    """The send lane's, if its own copy bears the screen out. The form says what that screen showed."""
    if item["kind"] != "send":
        raise Problem(400, "This is not a send", "Nothing was done.")
    try:
        draft = visit.context.mail.offered_draft(visit.agent(), item)
    except delivery.Stale as stale:
        raise Problem(409, "Nothing was sent", str(stale)) from None
    again = "Nothing was sent. Reload this screen, and look again."
    if draft.digest != visit.form.get("digest") or not draft.view.recipients or draft.view.problem:
        raise Problem(409, "This is not the draft that you were shown", again)
    if not all(draft.written_to.get(x) or x in visit.form.getlist("flagged") for x in draft.view.recipients):
        raise Problem(409, "A recipient may be new, and was not marked so", again)
    # The person approves the recipients that were shown. The lane refuses if its own list differs.
    return {**(draft.packet or {}), "recipients": draft.view.recipients}


def _purpose(item: PendingRequest, packet: Mapping[str, Any]) -> str:
    return f"send {item.agent} {item['id']} {packet['digest']}"


def _show_receipt(visit: OwnerVisit, item: PendingRequest, receipt: delivery.Receipt) -> Response:
    """The request's own screen has the outcome, once the gate has been told of it."""
    if receipt["state"] == "not_sent":
        visit.flash("warn", f"Nothing was sent. {receipt['reason']}")
    elif receipt.get("unreported"):
        left = "It was sent" if receipt["state"] in ("sent", "altered") else "It may have been sent"
        visit.flash("warn", f"{left}, but that could not be recorded yet. Do not send it again from Gmail.")
    return go_to(path_of(item))
