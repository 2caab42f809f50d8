"""The mail that an approver is shown with a request. Messages stay in Gmail's base64, and are not parsed."""

from sendless.host.gate.calls.call import Call, GateContext
from sendless.host.gate.calls.mailbox_view import get_message
from sendless.host.gate.drafts.contacts import first_contacts
from sendless.host.gate.store.approvals import ApprovalRequest
from sendless.host.gate.store.ledger import Attempt


def related_message(context: GateContext, request: ApprovalRequest) -> str | None:
    """The one that an escalation is about, or that a draft answers or forwards."""
    written = _written_by(context, request)
    message_id = written.plan["origin"]["source"] if written else request.detail.get("message_id")
    if not message_id or request.mailbox not in context.config.mailboxes:
        return None
    return str(_call(context, request).lanes.get(get_message(message_id, "raw"))["raw"])


def draft_preview(context: GateContext, request: ApprovalRequest) -> dict[str, object] | None:
    """It comes much sooner than the send lane's own copy, which the page holds it against before a send."""
    if not (written := _written_by(context, request)):
        return None
    call = _call(context, request)
    found = call.lanes.get(get_message(request.detail["about"]["message_id"], "raw"))
    flags = first_contacts(call, written.recipients, {})
    written_to = {address: None if is_first is None else not is_first for address, is_first in flags.items()}
    return {"raw": found["raw"], "thread_id": found["threadId"], "written_to": written_to}


def _written_by(context: GateContext, request: ApprovalRequest) -> Attempt | None:
    """The attempt that wrote the draft of a pending send."""
    if (request.kind, request.state) != (
        "send",
        "pending",
    ) or request.mailbox not in context.config.mailboxes:
        return None
    own = context.ledger.drafts(request.mailbox).get(request.detail["about"]["draft_id"])
    return context.ledger.attempt(own.attempt) if own else None


def _call(context: GateContext, request: ApprovalRequest) -> Call:
    call = Call(context, request.mailbox)
    call.lanes.priority = "approver"
    return call
