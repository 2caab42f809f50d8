"""Checks, runs and logs every tool call, whichever transport it came by."""

import json
import logging
import re
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from sendless.host.common.refusal import Refusal
from sendless.host.gate.calls.arguments import Arguments
from sendless.host.gate.calls.call import Answer, Call, GateContext, Illustrated
from sendless.host.gate.calls.lanes import LaneFailure
from sendless.host.gate.calls.permissions import ApprovalRequired, NotAllowed, Request
from sendless.host.gate.config import GateConfig
from sendless.host.gate.drafts import proof as draft_proof
from sendless.host.gate.organize import proof as change_proof
from sendless.host.gate.rate_limit import RateLimiter, RefusalLogLimiter
from sendless.host.gate.store.activity_log import Entry, LogUnwritable
from sendless.host.gate.store.approvals import database_in
from sendless.host.gate.store.ledger import WATCH_SECONDS
from sendless.host.gate.tools import approvals, catalog
from sendless.host.gate.tools.declaration import Tool
from sendless.host.mail.sanitize import clean_line
from sendless.host.policy.english import describe_hours
from sendless.host.policy.hours import is_open, next_opening
from sendless.host.policy.model import StrictModel
from sendless.host.renderer.visible_files import Picture

# The only arguments and answer fields that are copied to the log.
_LOGGED_FIELDS = ("message_id", "thread_id", "draft_id", "attachment", "attempt", "digest", "proposed")
_SENDS = re.compile(
    r"send|reply|forward|compose", re.IGNORECASE
)  # in the name of a tool that a model invents

RECHECK_SECONDS = 3600  # between full reads of the stores, which find what a failing disk has damaged

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    text: str
    refused: bool = False
    picture: Picture | None = None


class Gate:
    def __init__(
        self,
        config: GateConfig,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self.config, self._clock = config, clock
        self.context = GateContext(config, clock, sleep)
        self.ledger, self.log = self.context.ledger, self.context.log
        self._approvals, self._rechecked = database_in(config.state), clock()
        self._rate_limiter = RateLimiter(config.policy.limits, clock)
        self._refusal_limiter = RefusalLogLimiter(config.policy.limits.calls_per_minute, clock)
        lanes = {kind for mailbox in config.mailboxes.values() for kind in mailbox.lanes}
        if config.review.send_lanes:
            lanes.add("send")
        self._tools = catalog.all_tools()
        self.offered = {name: self._tools[name] for name in catalog.offered(config.policy, lanes)}
        with _logging_errors("could not recover the activity log"):
            self.log.recover()

    def call(self, name: str, arguments: Mapping[str, object]) -> Result:
        """Never raises. If the call cannot be logged, the agent gets an error in place of the answer."""
        entry = Entry(name if name in self._tools else "(unknown)")
        request = Request(name, arguments=arguments, entry=entry)
        writes = name in self._tools and self._tools[name].lane in ("draft", "organize")
        try:
            with self._rate_limiter.slot(writes=writes):
                result = self._respond(request)
        except Refusal as refusal:
            entry.outcome, entry.rule, result = "refused", "limits", _error_result(refusal)
            if not self._refusal_limiter.should_log():
                return result
        try:
            self.log.append(entry, ends=request.begun, flush=request.begun is not None)
        except LogUnwritable as failure:
            return _error_result(failure)
        return result

    def reconcile(self) -> None:
        """Check recent attempts against Gmail, to end holds and find late duplicates. Also expire the log."""
        if self._clock() - self._rechecked >= RECHECK_SECONDS:
            self._recheck_stores()
        for mailbox in self.config.mailboxes:
            with _logging_errors(f"{mailbox}: could not reconcile"):
                cutoff = self._clock() - WATCH_SECONDS
                held = [attempt for attempt in self.ledger.held(mailbox) if attempt.started >= cutoff]
                if held or self.ledger.watched(mailbox):
                    self._reconcile_mailbox(Call(self.context, mailbox))
        with _logging_errors("could not tidy the activity log"):
            if count := self._refusal_limiter.take_unlogged_count():
                self.log.append(Entry("(flood)", rule="limits", outcome="refused", ids={"calls": count}))
            self.log.expire(self.config.policy.log_retention_days)

    def _recheck_stores(self) -> None:
        self._rechecked = self._clock()
        for store in (self.ledger, self._approvals, self.log):
            with _logging_errors("a store failed its check"):
                store.check(again=True)

    def _reconcile_mailbox(self, call: Call) -> None:
        with call.write_turn():
            for attempt in self.ledger.held(call.mailbox):
                if attempt.kind == "change":
                    with suppress(LaneFailure):
                        change_proof.reconcile(call, attempt)
            if "draft" in call.mailbox_config.lanes:
                with call.lanes.draft_lock():
                    draft_proof.reconcile_drafts(call)

    def _respond(self, request: Request) -> Result:
        entry = request.entry
        try:
            try:
                answer = self._run(request)
            except ApprovalRequired as required:
                call = Call(self.context, required.mailbox, request)
                call.log_start()
                answer, entry.outcome = approvals.request_approval(call, required), "asked"
            if isinstance(answer, Illustrated):
                return Result(json.dumps(answer.fields, ensure_ascii=False), picture=answer.picture)
            return Result(answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False))
        except Refusal as refusal:
            entry.outcome = "refused"
            return _error_result(refusal)
        except Exception as error:
            entry.outcome = "fault"
            _log_fault(error)
            advice = "Repeat a write only with the same idempotency_key, and tell the operator."
            return _error_result(Refusal(f"The gate met a fault of its own. {advice}"))

    def _run(self, request: Request) -> Answer:
        entry, hours, now = request.entry, self.config.policy.hours, self._clock()
        if hours and not is_open(hours, now):
            entry.decision, entry.rule = "deny", "hours"
            opens = next_opening(hours, now)
            raise Refusal(
                f"Outside working hours. You may work {describe_hours(hours)}. "
                f"Try again on {opens:%A} at {opens:%H:%M}, which is {opens.isoformat()}."
            )
        if (tool := self.offered.get(request.tool)) is None:
            action = self._tools[request.tool].action if request.tool in self._tools else None
            entry.decision, entry.rule = "deny", catalog.denying_rule(action, self.config.policy)
            raise NotAllowed(self._send_advice() if _SENDS.search(request.tool) else "")
        arguments = _validate(tool, request.arguments)
        call = Call(self.context, self._select_mailbox(arguments), request, self._run)
        entry.mailbox, request.action = call.mailbox, tool.action
        call.add_to_log(**_logged_ids(vars(arguments)))
        if request.action:
            ruling = call.permissions.ruling(request.action)
            # A tool with no mailbox argument is not denied by the rules of the default mailbox.
            if ruling.effect == "deny" and isinstance(arguments, Arguments):
                call.permissions.deny(ruling)
            elif ruling.effect == "allow":
                call.permissions.record(ruling)
        if not tool.hints.read_only:
            call.log_start()
            self.ledger.check()
            self._approvals.check()
        answer = tool.handler(call, arguments)
        if isinstance(answer, Mapping):
            call.add_to_log(**_logged_ids(answer))
        return answer

    def _send_advice(self) -> str:
        if "create_draft" not in self.offered:
            return "You cannot send mail, or save a draft. Give your user the text instead."
        asking = ", then ask for that with request_send" if "request_send" in self.offered else ""
        return f"You cannot send mail. Save a draft with create_draft for a person to send{asking}."

    def _select_mailbox(self, arguments: StrictModel) -> str:
        mailboxes = self.config.mailboxes
        if not isinstance(arguments, Arguments) or (not arguments.mailbox and len(mailboxes) == 1):
            return next(iter(mailboxes))
        for name, mailbox in mailboxes.items():
            if (arguments.mailbox or "").lower() in (name, mailbox.account.lower()):
                return name
        raise Refusal(f"mailbox: name one of yours: {', '.join(mailboxes)}.")


def _error_result(refusal: Refusal) -> Result:
    """Some model APIs drop the error flag, so the text itself begins with "Error"."""
    return Result(f"Error: {refusal}", refused=True)


def _logged_ids(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: fields[name] for name in _LOGGED_FIELDS if name in fields}


def _validate(tool: Tool, raw: Mapping[str, object]) -> StrictModel:
    try:
        return tool.arguments.model_validate(raw)
    except ValidationError as error:
        problems = [
            f"{clean_line('.'.join(map(str, problem['loc'])), 60) or 'arguments'}: "
            f"{problem['msg'].removeprefix('Value error, ')}."
            for problem in error.errors()[:5]
        ]
        raise Refusal(f"{' '.join(problems)} Nothing was done.") from None


@contextmanager
def _logging_errors(failure: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        log.warning("%s: %s", failure, refusal)
    except Exception as error:
        _log_fault(error)


def _log_fault(error: Exception) -> None:
    """Logs the traceback without the message, which could hold mail text."""
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
