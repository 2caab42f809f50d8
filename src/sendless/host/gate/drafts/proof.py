"""Verifies draft writes by comparing what Gmail holds with what was requested.

A draft cannot carry its idempotency key. So an attempt records the drafts that existed before it, and claims
any new one with its fingerprint. That one check proves a write that Gmail acknowledged, ends the hold on one
that it did not, and finds the duplicates that gog's retries leave.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from sendless.host.common.refusal import Refusal
from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.lanes import LaneFailure, NotFound
from sendless.host.gate.drafts.content import Content, differences
from sendless.host.gate.reading.parsed import parse_raw
from sendless.host.gate.store.ledger import WATCH_SECONDS, Attempt, OwnDraft


class Snapshot(NamedTuple):
    message_id: str
    thread_id: str
    fingerprint: Mapping[str, str]


def read_back(call: Call, message_id: str) -> tuple[Content, Snapshot]:
    message = call.lanes.query("draft", "get_message", message_id=message_id, format="raw")["message"]
    content = Content.from_message(parse_raw(message), message["threadId"])
    return content, Snapshot(message_id, message["threadId"], content.fingerprint())


def current_message_id(call: Call, draft_id: str) -> str:
    return str(call.lanes.query("draft", "get_draft", draft_id=draft_id)["draft"]["message"]["id"])


def existing_message_id(call: Call, draft_id: str) -> str:
    try:
        return current_message_id(call, draft_id)
    except NotFound:
        raise Refusal("That draft is gone: a person has sent or deleted it.") from None


def held_attempts(call: Call) -> list[Attempt]:
    return [attempt for attempt in call.ledger.held(call.mailbox) if attempt.kind in ("create", "update")]


def own_draft(call: Call, draft_id: str) -> tuple[OwnDraft, Attempt]:
    """This agent's draft as last proved, and the attempt that wrote it. A person may have edited it since."""
    own = call.ledger.drafts(call.mailbox).get(draft_id)
    if own is None:
        raise Refusal("That is not a draft that you made. list_drafts shows yours.")
    if own.message_id is None:
        raise Refusal("That draft is a duplicate or failed its proof, so it is left to a person.")
    for held in call.ledger.held(call.mailbox):
        if held.plan["summary"].get("draft_id") == draft_id:
            raise held_refusal(held, "An attempt on this draft")
    return own, call.ledger.attempt(own.attempt)


def held_refusal(held: Attempt, what: str) -> Refusal:
    return Refusal(
        f'{what} is held under the idempotency_key "{held.key}", and may have reached Gmail. '
        "Repeat that call, with that key, to learn the outcome."
    )


def reconcile_drafts(call: Call) -> dict[str, str]:
    """Check the held and watched attempts, and return each draft's message id.

    The caller holds the ledger lock and the draft lock.
    """
    drafts = call.lanes.query("draft", "list_drafts")["drafts"] or []
    listed = {draft["id"]: draft["messageId"] for draft in drafts}
    _Reconciler(call, listed).run()
    return listed


class _Reconciler:
    def __init__(self, call: Call, listed: Mapping[str, str]) -> None:
        self._call, self._ledger, self._listed = call, call.ledger, listed
        self._held = held_attempts(call)
        accepted = {attempt.accepted for attempt in self._held}
        self._unclaimed = listed.keys() - call.ledger.drafts(call.mailbox).keys() - accepted
        self._started = call.ledger.clock()
        self._snapshots: dict[str, Snapshot] = {}

    def run(self) -> None:
        for attempt in [*reversed(self._held), *reversed(self._ledger.watched(self._call.mailbox))]:
            with suppress(LaneFailure):  # the attempt is unchanged, and is checked again next time
                if attempt.kind == "update":
                    self._check_update(attempt)
                elif attempt.state == "held":
                    self._check_create(attempt)
                else:
                    self._check_for_duplicates(attempt)

    def _check_create(self, attempt: Attempt) -> None:
        if draft_id := attempt.accepted:
            snapshot = self._snapshot(self._listed.get(draft_id) or current_message_id(self._call, draft_id))
            copies = self._matching_drafts(attempt, snapshot.fingerprint)
            self._record_outcome(attempt, draft_id, snapshot, copies)
        elif matches := self._matching_drafts(attempt):
            self._record_outcome(attempt, matches[0], self._snapshot(self._listed[matches[0]]), matches[1:])

    def _check_update(self, attempt: Attempt) -> None:
        draft_id = attempt.plan["summary"]["draft_id"]
        message_id, ruled_out = self._listed.get(draft_id), attempt.ruled_out or ()
        if message_id is None or message_id in ruled_out:
            return
        snapshot = self._snapshot(message_id)
        if attempt.accepted or snapshot.fingerprint == attempt.plan["fingerprint"]:
            self._record_outcome(attempt, draft_id, snapshot, [])
        else:
            self._ledger.set_ruled_out(attempt, {*ruled_out, message_id})

    def _check_for_duplicates(self, attempt: Attempt) -> None:
        if copies := self._matching_drafts(attempt):
            amended = {**attempt.receipt, "duplicates": [*attempt.receipt["duplicates"], *copies]}
            claims = self._claim_duplicates(attempt, copies, attempt.receipt["draft_id"])
            self._ledger.record(attempt, "duplicate", claims, receipt=amended)
        elif attempt.changed + WATCH_SECONDS < self._started:
            self._ledger.set_ruled_out(attempt, None)

    def _record_outcome(self, attempt: Attempt, draft_id: str, snapshot: Snapshot, copies: list[str]) -> None:
        self._unclaimed.discard(draft_id)
        wrong = differences(attempt.plan["fingerprint"], snapshot.fingerprint)
        own = OwnDraft(draft_id, attempt.id, None if wrong else snapshot.message_id)
        claims = [own, *self._claim_duplicates(attempt, copies, draft_id)]
        if wrong:
            reason = (
                f"Draft {' and its copy '.join([draft_id, *copies])} is in Gmail, but not as asked: "
                f"it differs in {', '.join(wrong)}. Ask the mailbox's owner to check or delete it."
            )
            self._ledger.record(attempt, "unproven", claims, state="unproven", reason=reason, ruled_out=None)
            return
        ids = {"draft_id": draft_id, "thread_id": snapshot.thread_id, "message_id": snapshot.message_id}
        proved = attempt.make_receipt(self._ledger.clock(), **ids, proved=True, duplicates=copies)
        # A retried update leaves no copy, so only a new draft is watched any further.
        watch = {} if attempt.kind == "create" else {"ruled_out": None}
        self._ledger.record(attempt, "proved", claims, state="done", reason="", receipt=proved, **watch)

    def _matching_drafts(self, attempt: Attempt, *also: Mapping[str, str]) -> list[str]:
        if attempt.ruled_out is None:
            return []
        wanted = (attempt.plan["fingerprint"], *also)
        matches: list[str] = []
        others: list[str] = []
        try:
            for draft_id in sorted(self._unclaimed - attempt.ruled_out):
                with suppress(NotFound):  # saved again or deleted since it was listed
                    same = self._snapshot(self._listed[draft_id]).fingerprint in wanted
                    (matches if same else others).append(draft_id)
        finally:  # so that a check that runs out of quota goes on from there
            if others:
                self._ledger.set_ruled_out(attempt, {*attempt.ruled_out, *others})
        return matches

    def _claim_duplicates(self, attempt: Attempt, copies: list[str], original: str) -> list[OwnDraft]:
        self._unclaimed.difference_update(copies)
        return [OwnDraft(copy, attempt.id, None, duplicate_of=original) for copy in copies]

    def _snapshot(self, message_id: str) -> Snapshot:
        if message_id not in self._snapshots:
            _, self._snapshots[message_id] = read_back(self._call, message_id)
        return self._snapshots[message_id]
