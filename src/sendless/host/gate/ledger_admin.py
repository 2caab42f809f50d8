"""What an operator can ask of a ledger. Needs neither a lane nor a running gate."""

from typing import Any

from sendless.host.common.refusal import Refusal
from sendless.host.common.timestamps import timestamp
from sendless.host.gate.idempotency import receipt
from sendless.host.gate.store.ledger import Attempt, Ledger

OUTCOMES = ("written", "not-written")


def held(ledger: Ledger) -> list[dict[str, Any]]:
    return [{**_described(attempt), "reason": attempt.reason} for attempt in ledger.held()]


def proposals(ledger: Ledger) -> list[dict[str, Any]]:
    return [_described(attempt) for attempt in ledger.proposals()]


def settle(ledger: Ledger, number: int, outcome: str, note: str) -> dict[str, Any]:
    """A written attempt gets a receipt that says it is unproved. One that was not written frees its key."""
    with ledger.turn(_held(ledger, number).mailbox):
        attempt = _held(ledger, number)  # the gate may have proved it while we waited
        reason = f"An operator settled it as {outcome}. {note}".strip()
        if outcome == "written":
            word = receipt(attempt, ledger.clock(), proved=False, settled="by an operator")
            ledger.record(attempt, "settled", state="done", reason=reason, receipt=word, ruled_out=None)
        else:
            ledger.record(attempt, "settled", state="void", reason=reason, ruled_out=None)
    return {**_described(attempt), "outcome": outcome}


def _held(ledger: Ledger, number: int) -> Attempt:
    attempt = next((attempt for attempt in ledger.held() if attempt.id == number), None)
    if attempt is None:
        raise Refusal(f"attempt {number}: it is not held. `sendless status` lists those that are.")
    return attempt


def _described(attempt: Attempt) -> dict[str, Any]:
    return {
        "attempt": attempt.id,
        "mailbox": attempt.mailbox,
        "kind": attempt.kind,
        "idempotency_key": attempt.key,
        "digest": attempt.digest,
        "time": timestamp(attempt.started),
        **attempt.plan["summary"],
    }
