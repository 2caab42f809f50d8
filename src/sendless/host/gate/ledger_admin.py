"""The operator's commands on the ledger and the approval queue. They need no lane and no running gate."""

from typing import Any

from sendless.host.common.refusal import Refusal
from sendless.host.common.timestamps import timestamp
from sendless.host.gate.config import GateConfig
from sendless.host.gate.store.approvals import ApprovalRequest, requests_in
from sendless.host.gate.store.ledger import Attempt, Ledger

OUTCOMES = ("written", "not-written")


def held(ledger: Ledger) -> list[dict[str, Any]]:
    return [{**_describe_attempt(attempt), "reason": attempt.reason} for attempt in ledger.held()]


def proposals(ledger: Ledger) -> list[dict[str, Any]]:
    return [_describe_attempt(attempt) for attempt in ledger.proposals()]


def settle(ledger: Ledger, number: int, outcome: str, note: str) -> dict[str, Any]:
    """`written` stores a receipt that is marked as unproved. `not-written` frees the idempotency key."""
    with ledger.lock(_find_held(ledger, number).mailbox):
        attempt = _find_held(ledger, number)  # the gate may have proved it while we waited
        reason = f"An operator settled it as {outcome}. {note}".strip()
        if outcome == "written":
            receipt = attempt.make_receipt(ledger.clock(), proved=False, settled="by an operator")
            ledger.record(attempt, "settled", state="done", reason=reason, receipt=receipt, ruled_out=None)
        else:
            ledger.record(attempt, "settled", state="void", reason=reason, ruled_out=None)
    return {**_describe_attempt(attempt), "outcome": outcome}


def _find_held(ledger: Ledger, number: int) -> Attempt:
    attempt = next((attempt for attempt in ledger.held() if attempt.id == number), None)
    if attempt is None:
        raise Refusal(f"attempt {number}: it is not held. `sendless status` lists those that are.")
    return attempt


def _describe_attempt(attempt: Attempt) -> dict[str, Any]:
    return {
        "attempt": attempt.id,
        "mailbox": attempt.mailbox,
        "kind": attempt.kind,
        "idempotency_key": attempt.key,
        "digest": attempt.digest,
        "time": timestamp(attempt.started),
        **attempt.plan["summary"],
    }


def waiting(config: GateConfig) -> dict[str, list[dict[str, object]]]:
    found: dict[str, list[dict[str, object]]] = {"approvals": [], "escalations": [], "held_sends": []}
    with requests_in(config.state) as requests:
        for request in requests.waiting():
            group, facts = _describe_request(request)
            common = {"id": request.id, "mailbox": request.mailbox, "time": timestamp(request.created)}
            found[group].append(common | facts)
    return found


def _describe_request(request: ApprovalRequest) -> tuple[str, dict[str, object]]:
    if request.kind == "escalation":
        return "escalations", dict(request.detail)
    if request.state == "pending":
        return "approvals", {"tool": request.tool, "expires": timestamp(request.expires)}
    return "held_sends", {"draft_id": request.outcome["packet"]["draft_id"], "approver": request.approver}
