"""Idempotent writes: each is recorded before it is made, and a repeat is answered from the ledger."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from sendless.host.common.lane_client import Attachments
from sendless.host.common.operations import LaneKind
from sendless.host.common.refusal import Refusal
from sendless.host.common.wire import Identity
from sendless.host.gate import admission
from sendless.host.gate.admission import Verdict, Write
from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.lanes import LaneFailure
from sendless.host.gate.store.digest import payload_digest
from sendless.host.gate.store.ledger import Attempt, Intent

Receipt = Mapping[str, Any]


def write_digest(call: Call, kind: LaneKind, payload: object) -> str:
    client = call.lanes.address(kind).expected.client
    return payload_digest(payload, account=call.account, client=client, policy_version=call.policy.version())


def provenance(call: Call, lane: Identity) -> dict[str, str]:
    """The receipt's fields on the account, client and versions that made the write."""
    return {
        "mailbox": call.mailbox,
        "account": call.account,
        "client": lane.client,
        "client_id": lane.client_id,
        "gog_version": lane.gog_version,
        "policy_version": call.policy.version(),
    }


def answer_repeat(
    call: Call,
    kind: LaneKind,
    operation: str,
    request: str,
    earlier: Attempt,
    reconcile: Callable[[], object],
) -> Receipt:
    """Answer a call whose idempotency key is in the ledger. Never writes to Gmail."""
    known = admission.EarlierAttempt(earlier.request, "unsettled" if earlier.state == "held" else "done")
    decision = admission.admit(operation, call.lanes.address(kind).expected, None, Write(request, known))
    if decision.verdict is Verdict.BLOCKED:
        raise LaneFailure(decision.reason)
    return receipt_or_refusal(call, earlier, reconcile if decision.verdict is Verdict.HOLD else lambda: None)


def write_once(
    call: Call,
    intent: Intent,
    operation: str,
    arguments: Mapping[str, object],
    files: Attachments = (),
    ruled_out: Collection[str] | None = None,
) -> Attempt:
    """Record the intent, then make the write. The attempt stays held until it is reconciled."""
    lane: LaneKind = "organize" if intent.kind == "change" else "draft"
    call.lanes.pay(operation, arguments)
    attempt = call.ledger.begin(intent, ruled_out)
    try:
        answer = call.lanes.write(lane, operation, arguments, files)
    except LaneFailure as failure:
        if failure.uncertain:
            return call.ledger.record(attempt, "uncertain", reason=str(failure))
        call.ledger.record(attempt, "not written", state="void", reason=str(failure), ruled_out=None)
        again = "Nothing was written, so the same idempotency_key can be used again."
        raise type(failure)(f"{failure} {again}", code=failure.code) from None
    reason = "Gmail accepted it, but it could not be read back yet."
    # Only a replay leaves a copy, and looking for one means fetching every draft that others make meanwhile.
    watch: dict[str, Any] = {"ruled_out": None} if intent.kind == "create" and not answer.replayed else {}
    written = _written_id(intent, answer.result)
    return call.ledger.record(attempt, "accepted", accepted=written, reason=reason, **watch)


def _written_id(intent: Intent, answer: Any) -> Any:
    if intent.kind == "change":
        return "accepted"  # a change of labels has no id
    return answer["draftId"] if intent.kind == "create" else answer["message"]["id"]


def receipt_or_refusal(call: Call, attempt: Attempt, reconcile: Callable[[], object]) -> Receipt:
    """Reconcile the attempt with Gmail. Returns its receipt if it is done, and otherwise raises why not."""
    problem = ""
    try:
        reconcile()
    except LaneFailure as failure:
        problem = f" The mailbox could not be checked: {failure}"
    attempt = call.ledger.attempt(attempt.id)
    if attempt.state == "done":
        return attempt.receipt
    if attempt.state == "held":
        raise Refusal(
            f"Attempt {attempt.id} is held: it may have reached Gmail, so it will not be made again. "
            f"{attempt.reason}{problem} Repeat this call later, with the same idempotency_key, to learn the "
            "outcome. Do not use a new key. If it stays held, an operator has to settle it."
        )
    raise Refusal(attempt.reason)
