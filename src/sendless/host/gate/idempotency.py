"""Never twice: how any write is recognized as a repeat, recorded, carried out and answered."""

from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

from pydantic import Field

from sendless.host.common.lane_client import Attachments
from sendless.host.common.operations import LaneKind
from sendless.host.common.refusal import Refusal
from sendless.host.common.timestamps import timestamp
from sendless.host.common.wire import Identity
from sendless.host.gate import admission
from sendless.host.gate.admission import Verdict, Write
from sendless.host.gate.call import Call, LaneFailure, insist
from sendless.host.gate.digest import payload_digest
from sendless.host.gate.store.ledger import Attempt, Intent

Key = Annotated[
    str,
    Field(
        min_length=1,
        max_length=200,
        pattern=r"^[^\x00-\x1f\x7f]+$",
        description="A name of your choice for this one request. A retry has to use the same key.",
    ),
]
Receipt = Mapping[str, Any]


def bound_digest(call: Call, kind: LaneKind, payload: object) -> str:
    client = call.address(kind).expected.client
    return payload_digest(payload, account=call.account, client=client, policy_version=call.policy.version())


def provenance(call: Call, lane: Identity) -> dict[str, str]:
    """The part of a receipt that says who wrote, and with what."""
    return {
        "mailbox": call.mailbox,
        "account": call.account,
        "client": lane.client,
        "client_id": lane.client_id,
        "gog_version": lane.gog_version,
        "policy_version": call.policy.version(),
    }


def receipt(attempt: Attempt, now: float, **outcome: object) -> Receipt:
    return {
        **outcome,
        "digest": attempt.digest,
        "idempotency_key": attempt.key,
        "attempt": attempt.id,
        "time": timestamp(now),
        **attempt.plan["receipt"],
    }


def repeat(
    call: Call,
    kind: LaneKind,
    operation: str,
    request: str,
    earlier: Attempt,
    reconcile: Callable[[], object],
) -> Receipt:
    """The answer to a key that has been used. It never writes to the mailbox."""
    known = admission.Attempt(earlier.request, "unsettled" if earlier.state == "held" else "done")
    decision = admission.admit(operation, call.address(kind).expected, None, Write(request, known))
    if decision.verdict is Verdict.BLOCKED:
        insist(decision)
    return conclude(call, earlier, reconcile if decision.verdict is Verdict.HOLD else lambda: None)


def carry_out(
    call: Call,
    intent: Intent,
    kind: LaneKind,
    operation: str,
    arguments: Mapping[str, object],
    *,
    accepted: Callable[[Any], str],
    files: Attachments = (),
    ruled_out: Collection[str] | None = None,
) -> Attempt:
    """Record the intent, then write once. `accepted` finds the id of what was written in gog's answer."""
    attempt = call.ledger.begin(intent, ruled_out)
    try:
        answer = call.run_admitted(kind, operation, arguments, files)
    except LaneFailure as failure:
        if failure.uncertain:
            return call.ledger.record(attempt, "uncertain", reason=str(failure))
        call.ledger.record(attempt, "not written", state="void", reason=str(failure), ruled_out=None)
        raise
    reason = "Gmail accepted it, but it could not be read back yet."
    return call.ledger.record(attempt, "accepted", accepted=accepted(answer), reason=reason)


def without_writing(call: Call, intent: Intent, event: str, **outcome: object) -> Receipt:
    return call.ledger.note(
        intent, event, lambda attempt: receipt(attempt, attempt.started, **outcome)
    ).receipt


def conclude(call: Call, attempt: Attempt, reconcile: Callable[[], object]) -> Receipt:
    """The attempt's receipt, if it has one after a look at the mailbox."""
    obstacle = ""
    try:
        reconcile()
    except LaneFailure as failure:
        obstacle = f" The mailbox could not be checked: {failure}"
    attempt = call.ledger.attempt(attempt.id)
    if attempt.state == "done":
        return attempt.receipt
    if attempt.state == "held":
        raise Refusal(
            f"Attempt {attempt.id} is held: it may have reached Gmail, so it will not be made again. "
            f"{attempt.reason}{obstacle} Repeat this call later, with the same idempotency_key, to learn the "
            "outcome. Do not use a new key. If it stays held, an operator has to settle it."
        )
    raise Refusal(attempt.reason)
