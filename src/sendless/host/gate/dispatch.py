"""The one place where every tool call is decided, whatever transport brought it."""

import json
import logging
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sendless.host.common.lane_client import LaneClient
from sendless.host.common.refusal import Refusal
from sendless.host.gate.call import Answer, Call, Connect, LaneFailure, Request, Shared
from sendless.host.gate.config import GateConfig
from sendless.host.gate.drafts import proof as draft_proof
from sendless.host.gate.limits import Throttle
from sendless.host.gate.memory import Memory
from sendless.host.gate.organize import proof as change_proof
from sendless.host.gate.permissions import Ask
from sendless.host.gate.refusal import NotAllowed, OutsideHours
from sendless.host.gate.store.activity_log import ActivityLog, Entry, Flood, Unwritable
from sendless.host.gate.store.ledger import WATCH_SECONDS, Ledger
from sendless.host.gate.tools import approvals, catalog, drafting, identities, organizing, reading
from sendless.host.gate.tools.declaration import Arguments, Tool
from sendless.host.mail.sanitize import clean_line
from sendless.host.policy.english import schedule
from sendless.host.policy.hours import is_open, next_opening
from sendless.host.policy.model import Model

TOOLS = {
    tool.name: tool
    for module in (reading, identities, drafting, organizing, approvals)
    for tool in module.TOOLS
}

SETTINGS_SECONDS = 60
PAGE_SECONDS = 3600
# Of a tool's arguments and of its answer, these and no others are copied to the log.
_LOGGED = ("message_id", "thread_id", "draft_id", "attachment", "attempt", "digest")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    text: str
    refused: bool = False


class Gate:
    def __init__(
        self, config: GateConfig, connect: Connect = LaneClient, clock: Callable[[], float] = time.time
    ) -> None:
        self.config, self._clock = config, clock
        self.ledger = Ledger(Path(config.state), clock)
        self.log = ActivityLog(Path(config.state), config.agent, clock)
        recent, pages = Memory[Any](64, SETTINGS_SECONDS, clock), Memory[Any](256, PAGE_SECONDS, clock)
        foreign = Memory[bool](20_000, PAGE_SECONDS, clock)
        self._shared = Shared(config, self.ledger, self.log, connect, self._run, recent, pages, foreign)
        self._throttle = Throttle(config.policy.limits, clock)
        self._flood = Flood(config.policy.limits.calls_per_minute, clock)
        lanes = {kind for mailbox in config.mailboxes.values() for kind in mailbox.lanes}
        if config.review.send_lanes:
            lanes.add("send")
        self._offered = {name: TOOLS[name] for name in catalog.offered(config.policy, lanes)}
        with _survived("could not recover the activity log"):
            self.log.recover()

    def offered(self) -> list[Tool]:
        return list(self._offered.values())

    def outside_a_tool(self, mailbox: str) -> Call:
        """For work that no agent asked for. It can read, and cannot write."""
        return Call(self._shared, mailbox)

    def call(self, name: str, arguments: Mapping[str, object]) -> Result:
        """Never raises, and answers nothing that the log does not have."""
        request = Request(name, arguments=arguments, entry=Entry(name if name in TOOLS else "(unknown)"))
        try:
            with self._throttle.slot():
                result = self._answer(request)
        except Refusal as refusal:
            request.entry.outcome, request.entry.rule, result = "refused", "limits", _error(refusal)
            if self._flood.swallows():
                return result
        try:
            self.log.append(request.entry, ends=request.begun, flush=request.begun is not None)
        except Unwritable as failure:
            return _error(failure)
        return result

    def reconcile(self) -> None:
        """Look again at recent attempts, so that a hold ends and a late duplicate is named unasked."""
        for mailbox in self.config.mailboxes:
            with _survived(f"{mailbox}: could not reconcile"):
                lately = self._clock() - WATCH_SECONDS
                held = [attempt for attempt in self.ledger.held(mailbox) if attempt.started >= lately]
                if held or self.ledger.watched(mailbox):
                    self._reconcile(self.outside_a_tool(mailbox))
        with _survived("could not tidy the activity log"):
            if count := self._flood.take():
                self.log.append(Entry("(flood)", rule="limits", outcome="refused", ids={"calls": count}))
            self.log.expire(self.config.policy.log_retention_days)

    def _reconcile(self, call: Call) -> None:
        with self.ledger.turn(call.mailbox):
            for attempt in self.ledger.held(call.mailbox):
                if attempt.kind == "change":
                    with suppress(LaneFailure):
                        change_proof.reconcile(call, attempt)
            if "draft" in self.config.mailboxes[call.mailbox].lanes:
                with call.drafts_to_oneself():
                    draft_proof.survey(call)

    def _answer(self, request: Request) -> Result:
        entry = request.entry
        try:
            try:
                answer = self._run(request)
            except Ask as ask:
                request.begun = self.log.begin(entry, request.begun)
                answer, entry.outcome = approvals.file(Call(self._shared, ask.mailbox, request), ask), "asked"
            return Result(answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False))
        except Refusal as refusal:
            entry.outcome = "refused"
            return _error(refusal)
        except Exception as error:
            entry.outcome = "fault"
            _log_fault(error)
            advice = "Repeat a write only with the same idempotency_key, and tell the operator."
            return _error(Refusal(f"The gate met a fault of its own. {advice}"))

    def _run(self, request: Request) -> Answer:
        entry, hours, now = request.entry, self.config.policy.hours, self._clock()
        if hours and not is_open(hours, now):
            entry.decision, entry.rule = "deny", "hours"
            raise OutsideHours(schedule(hours), next_opening(hours, now))
        if request.tool not in self._offered:
            entry.decision, entry.rule = "deny", catalog.withheld_by(request.tool, self.config.policy)
            raise NotAllowed
        tool = self._offered[request.tool]
        arguments = _validated(tool, request.arguments)
        call = Call(self._shared, self._mailbox(arguments), request)
        entry.mailbox, request.action = call.mailbox, catalog.TOOLS[tool.name][0]
        call.note(**_ids(vars(arguments)))
        if request.action:
            ruling = call.ruling(request.action)
            # With no mailbox named, no one mailbox's rules can decide.
            if ruling.effect == "deny" and isinstance(arguments, Arguments):
                call.refuse(ruling)
            elif ruling.effect == "allow":
                call.record(ruling)
        if tool.name not in catalog.ONLY_LOOK:
            request.begun = self.log.begin(entry, request.begun)
        answer: Answer = tool.run(call, arguments)
        if not isinstance(answer, str):
            call.note(**_ids(answer))
        return answer

    def _mailbox(self, arguments: Model) -> str:
        mailboxes = self.config.mailboxes
        if not isinstance(arguments, Arguments) or (not arguments.mailbox and len(mailboxes) == 1):
            return next(iter(mailboxes))
        for name, mailbox in mailboxes.items():
            if (arguments.mailbox or "").lower() in (name, mailbox.account.lower()):
                return name
        raise Refusal(f"mailbox: name one of yours: {', '.join(mailboxes)}.")


def _error(refusal: Refusal) -> Result:
    """Some model APIs drop the error flag, so a refusal says "Error" itself."""
    return Result(f"Error: {refusal}", refused=True)


def _ids(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: fields[name] for name in _LOGGED if name in fields}


def _validated(tool: Tool, raw: Mapping[str, object]) -> Model:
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
def _survived(failure: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        log.warning("%s: %s", failure, refusal)
    except Exception as error:
        _log_fault(error)


def _log_fault(error: Exception) -> None:
    """Where it happened, but not its message, which could hold mail text."""
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
