"""Verifies a change by reading the labels back from Gmail."""

from collections.abc import Mapping, Sequence

from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.label_cache import Metadata
from sendless.host.gate.calls.lanes import NotFound, Read
from sendless.host.gate.organize.changes import Change, label_id
from sendless.host.gate.store.ledger import Attempt


def messages(call: Call, target: Mapping[str, str]) -> list[Metadata]:
    """`target` holds either a message_id or a thread_id."""
    if "thread_id" in target:
        found = call.gmail.thread(target["thread_id"])
    else:
        found = list(call.gmail.messages([target["message_id"]]).values())
    if not found:
        raise NotFound("Gmail has no such message or thread.")
    return found


def reconcile(call: Call, attempt: Attempt) -> None:
    """An unacknowledged change that is not visible stays held: it may be late, or have been undone."""
    if attempt.state != "held":
        return
    plan = attempt.plan
    if "label" in plan:
        applied = label_id(plan["label"], call.lanes.labels()) is not None
    else:
        call.gmail.refresh()
        # Gmail's history is cheap, but may lag. Only the messages themselves show that a change is missing.
        applied = _is_applied(attempt, messages(call, plan["target"])) or _is_applied(
            attempt, _fetch_messages(call, plan["target"])
        )
    if applied:
        proved = attempt.make_receipt(call.ledger.clock(), applied=True, proved=True)
        call.ledger.record(attempt, "proved", state="done", reason="", receipt=proved)
    elif attempt.accepted:
        reason = f"Gmail accepted attempt {attempt.id}, but does not show the change. Look at the mail again."
        call.ledger.record(attempt, "unproven", state="unproven", reason=reason)


def _fetch_messages(call: Call, target: Mapping[str, str]) -> list[Metadata]:
    if "thread_id" in target:
        found = call.gmail.get(Read("threads.get", {"id": target["thread_id"], "format": "minimal"}))[
            "messages"
        ]
    else:
        found = [call.gmail.get(Read("messages.get", {"id": target["message_id"], "format": "minimal"}))]
    return list(map(Metadata.parse, found))


def _is_applied(attempt: Attempt, current: Sequence[Metadata]) -> bool:
    change = Change(*attempt.plan["change"])
    return all(change.is_applied_to(each.label_ids) for each in current if each.id in attempt.plan["before"])
