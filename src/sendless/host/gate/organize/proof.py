"""Where every receipt for a mailbox change comes from: the labels that Gmail shows afterwards."""

from collections.abc import Mapping
from typing import Any

from sendless.host.gate.call import Call
from sendless.host.gate.idempotency import receipt
from sendless.host.gate.organize.changes import Change, label_id
from sendless.host.gate.store.ledger import Attempt


def messages(call: Call, target: Mapping[str, str]) -> list[Mapping[str, Any]]:
    """`target` holds either a message_id or a thread_id."""
    if "thread_id" in target:
        return list(call.lane("read", "get_thread", **target)["thread"]["messages"])
    return [call.lane("read", "get_message", **target, format="metadata")["message"]]


def labels(call: Call) -> list[Mapping[str, Any]]:
    return list(call.lane("read", "list_labels")["labels"])


def reconcile(call: Call, attempt: Attempt) -> None:
    """A change that does not show stays held: it may be late, or a person may have undone it."""
    if attempt.state != "held":
        return
    plan = attempt.plan
    if "label" in plan:
        shown = label_id(plan["label"], labels(call)) is not None
    else:
        now = {message["id"]: message.get("labelIds", ()) for message in messages(call, plan["target"])}
        change = Change(*plan["change"])
        shown = all(change.shown_by(now[message]) for message in plan["before"] if message in now)
    if shown:
        proved = receipt(attempt, call.ledger.clock(), applied=True, proved=True)
        call.ledger.record(attempt, "proved", state="done", reason="", receipt=proved)
    elif attempt.accepted:
        reason = f"Gmail accepted attempt {attempt.id}, but does not show the change. Look at the mail again."
        call.ledger.record(attempt, "unproven", state="unproven", reason=reason)
