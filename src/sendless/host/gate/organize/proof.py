"""Verifies a change by reading the labels back from Gmail."""

from collections.abc import Mapping
from typing import Any

from sendless.host.gate.calls.call import Call
from sendless.host.gate.organize.changes import Change, label_id
from sendless.host.gate.store.ledger import Attempt


def messages(call: Call, target: Mapping[str, str]) -> list[Mapping[str, Any]]:
    """`target` holds either a message_id or a thread_id."""
    if "thread_id" in target:
        return list(call.lanes.query("read", "get_thread", **target)["thread"]["messages"])
    return [call.lanes.message("read", target["message_id"], "metadata")]


def reconcile(call: Call, attempt: Attempt) -> None:
    """An unacknowledged change that is not visible stays held: it may be late, or have been undone."""
    if attempt.state != "held":
        return
    plan = attempt.plan
    if "label" in plan:
        applied = label_id(plan["label"], call.lanes.labels()) is not None
    else:
        current = {message["id"]: message.get("labelIds", ()) for message in messages(call, plan["target"])}
        change = Change(*plan["change"])
        applied = all(
            change.is_applied_to(current[message]) for message in plan["before"] if message in current
        )
    if applied:
        proved = attempt.make_receipt(call.ledger.clock(), applied=True, proved=True)
        call.ledger.record(attempt, "proved", state="done", reason="", receipt=proved)
    elif attempt.accepted:
        reason = f"Gmail accepted attempt {attempt.id}, but does not show the change. Look at the mail again."
        call.ledger.record(attempt, "unproven", state="unproven", reason=reason)
