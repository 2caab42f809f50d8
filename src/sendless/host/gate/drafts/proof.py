"""Where every draft receipt comes from: what Gmail holds, compared with what was asked.

A draft cannot be stamped with its key. So an attempt records the drafts that were there before it, and any
new one with its fingerprint is taken for its work. The same look proves a write that was answered, ends the
hold on one that was not, and finds the copies that gog's retries leave.
"""

import base64
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from sendless.host.gate.call import Call, LaneFailure, NotFound
from sendless.host.gate.drafts.content import Content, differences
from sendless.host.gate.idempotency import receipt
from sendless.host.gate.store.ledger import WATCH_SECONDS, Attempt, OwnDraft
from sendless.host.mail.parse import parse


class Seen(NamedTuple):
    message_id: str
    thread_id: str
    fingerprint: Mapping[str, str]


def read_back(call: Call, message_id: str) -> tuple[Content, Seen]:
    message = call.lane("draft", "get_message", message_id=message_id, format="raw")["message"]
    content = Content.found(parse(base64.urlsafe_b64decode(message["raw"] + "==")), message["threadId"])
    return content, Seen(message_id, message["threadId"], content.fingerprint())


def current_message_id(call: Call, draft_id: str) -> str:
    return str(call.lane("draft", "get_draft", draft_id=draft_id)["draft"]["message"]["id"])


def survey(call: Call) -> dict[str, str]:
    """Reconcile all that is open, and return each draft's message id. The caller holds both turns."""
    listed = {draft["id"]: draft["messageId"] for draft in call.lane("draft", "list_drafts")["drafts"] or []}
    _Survey(call, listed).run()
    return listed


class _Survey:
    def __init__(self, call: Call, listed: Mapping[str, str]) -> None:
        self._call, self._ledger, self._listed = call, call.ledger, listed
        self._held = [
            attempt for attempt in call.ledger.held(call.mailbox) if attempt.kind in ("create", "update")
        ]
        accepted = {attempt.accepted for attempt in self._held}
        self._unclaimed = listed.keys() - call.ledger.drafts(call.mailbox).keys() - accepted
        self._began = call.ledger.clock()
        self._seen: dict[str, Seen] = {}

    def run(self) -> None:
        for attempt in [*reversed(self._held), *reversed(self._ledger.watched(self._call.mailbox))]:
            with suppress(LaneFailure):  # it stays as it is, and the next survey looks again
                if attempt.kind == "update":
                    self._update(attempt)
                elif attempt.state == "held":
                    self._create(attempt)
                else:
                    self._late_duplicates(attempt)

    def _create(self, attempt: Attempt) -> None:
        if draft_id := attempt.accepted:
            seen = self._look(self._listed.get(draft_id) or current_message_id(self._call, draft_id))
            self._conclude(attempt, draft_id, seen, self._matches(attempt, seen.fingerprint))
        elif matches := self._matches(attempt):
            self._conclude(attempt, matches[0], self._look(self._listed[matches[0]]), matches[1:])

    def _update(self, attempt: Attempt) -> None:
        draft_id = attempt.plan["summary"]["draft_id"]
        message_id = self._listed.get(draft_id)
        if message_id is None or message_id in attempt.ruled_out:
            return
        seen = self._look(message_id)
        if attempt.accepted or seen.fingerprint == attempt.plan["fingerprint"]:
            self._conclude(attempt, draft_id, seen, [])
        else:
            self._ledger.rule_out(attempt, [message_id])

    def _late_duplicates(self, attempt: Attempt) -> None:
        if copies := self._matches(attempt):
            amended = {**attempt.receipt, "duplicates": [*attempt.receipt["duplicates"], *copies]}
            claims = self._claim(attempt, copies, attempt.receipt["draft_id"])
            self._ledger.record(attempt, "duplicate", claims, receipt=amended)
        elif attempt.changed + WATCH_SECONDS < self._began:
            self._ledger.stop_watching(attempt)

    def _conclude(self, attempt: Attempt, draft_id: str, seen: Seen, copies: list[str]) -> None:
        self._unclaimed.discard(draft_id)
        wrong = differences(attempt.plan["fingerprint"], seen.fingerprint)
        own = OwnDraft(draft_id, attempt.id, None if wrong else seen.message_id)
        claims = [own, *self._claim(attempt, copies, draft_id)]
        if wrong:
            reason = (
                f"Draft {' and its copy '.join([draft_id, *copies])} is in Gmail, but not as asked: "
                f"it differs in {', '.join(wrong)}. Ask the mailbox's owner to check or delete it."
            )
            self._ledger.record(attempt, "unproven", claims, state="unproven", reason=reason, ruled_out=None)
            return
        ids = {"draft_id": draft_id, "thread_id": seen.thread_id, "message_id": seen.message_id}
        proved = receipt(attempt, self._ledger.clock(), **ids, proved=True, duplicates=copies)
        # A retried update leaves no copy, so only a new draft is watched any further.
        watch = {} if attempt.kind == "create" else {"ruled_out": None}
        self._ledger.record(attempt, "proved", claims, state="done", reason="", receipt=proved, **watch)

    def _matches(self, attempt: Attempt, *also: Mapping[str, str]) -> list[str]:
        wanted = (attempt.plan["fingerprint"], *also)
        matches: list[str] = []
        others: list[str] = []
        for draft_id in sorted(self._unclaimed - attempt.ruled_out):
            with suppress(NotFound):  # saved again or deleted since it was listed
                same = self._look(self._listed[draft_id]).fingerprint in wanted
                (matches if same else others).append(draft_id)
        if others:
            self._ledger.rule_out(attempt, others)
        return matches

    def _claim(self, attempt: Attempt, copies: list[str], of: str) -> list[OwnDraft]:
        self._unclaimed.difference_update(copies)
        return [OwnDraft(copy, attempt.id, None, duplicate_of=of) for copy in copies]

    def _look(self, message_id: str) -> Seen:
        if message_id not in self._seen:
            _, self._seen[message_id] = read_back(self._call, message_id)
        return self._seen[message_id]
