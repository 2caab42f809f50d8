"""What a tool's handler is given."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sendless.host.common.ttl_cache import LockedCache
from sendless.host.gate.calls.backoff import Backoff
from sendless.host.gate.calls.budget_queue import BudgetQueue
from sendless.host.gate.calls.label_cache import LabelCache
from sendless.host.gate.calls.lanes import LaneFailure, LaneSession
from sendless.host.gate.calls.mailbox_view import MailboxView
from sendless.host.gate.calls.permissions import Approval, Permissions, Request
from sendless.host.gate.calls.write_queue import WriteQueue
from sendless.host.gate.config import GateConfig
from sendless.host.gate.store.activity_log import ActivityLog, LogUnwritable
from sendless.host.gate.store.ledger import Ledger
from sendless.host.renderer.client import Renderer
from sendless.host.renderer.visible_files import Picture


class Illustrated(NamedTuple):
    fields: Mapping[str, object]
    picture: Picture


Answer = str | Mapping[str, object] | Illustrated  # a mapping is sent as JSON text

MAIL_CACHE_BYTES = 32 * 2**20
# Kept for a write while it waits: about what a reply, or a change of labels, costs when nothing is cached.
DRAFT_UNITS, CHANGE_UNITS = 250, 75


class GateContext:
    """The state that all calls of one gate share. Creating it opens no file."""

    def __init__(
        self,
        config: GateConfig,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self.config, self.sleep = config, sleep
        self.ledger = Ledger(Path(config.state), clock)
        self.log = ActivityLog(Path(config.state), config.agent, clock, config.journal)
        self.label_caches = {mailbox: LabelCache() for mailbox in config.mailboxes}
        self.write_queues = {mailbox: WriteQueue(clock) for mailbox in config.mailboxes}
        self.budget_queues = {mailbox: BudgetQueue(clock) for mailbox in config.mailboxes}
        self.parsed_mail = LockedCache[Any](MAIL_CACHE_BYTES, ttl=86400, size_of=lambda parsed: parsed.size)
        self.page_positions = LockedCache[Any](maxsize=256, ttl=3600)
        self.other_agents_mail = LockedCache[bool](maxsize=20_000, ttl=3600)  # saves a search from refetching


class Call:
    """One tool call on one mailbox. Without a `request`, as in background work, it cannot write to Gmail."""

    def __init__(
        self,
        context: GateContext,
        mailbox: str,
        request: Request | None = None,
        dispatch: Callable[[Request], Answer] | None = None,
    ) -> None:
        self.context, self.mailbox, self.request = context, mailbox, request or Request()
        self.config, self.ledger, self.policy = context.config, context.ledger, context.config.policy
        self.mailbox_config = self.config.mailboxes[mailbox]
        self.account = self.mailbox_config.account
        self.permissions = Permissions(self.policy.rules, mailbox, self.request)
        self.is_shared = bool(self.policy.identities or self.policy.triage or self.mailbox_config.others)
        self._backoff = Backoff(self.ledger.clock, self._sleep)
        self.lanes = LaneSession(
            self.config.agent,
            mailbox,
            self.mailbox_config,
            self.request.entry,
            self._before_write,
            self._backoff,
            context.budget_queues[mailbox],
        )
        self.gmail = MailboxView(self.lanes, context.label_caches[mailbox], shared=self.is_shared)
        self.renderer = Renderer(self.config.renderer)
        self._dispatch = dispatch

    def add_to_log(self, *, digest: str | None = None, approver: str | None = None, **ids: object) -> None:
        """Add ids to this call's log entry. Never pass text that a sender or the agent wrote."""
        entry = self.request.entry
        entry.digest, entry.approver = digest or entry.digest, approver or entry.approver
        entry.ids.update({name: value for name, value in ids.items() if value is not None})

    def log_recipients(self, addresses: Iterable[str]) -> None:
        """Only addresses that have passed the checks of a draft's recipients, and never their names."""
        self.request.entry.recipients = list(addresses)

    def log_start(self) -> None:
        """Save the log entry as it stands, so that a crash from here on leaves a record of the call."""
        self.request.begun = self.context.log.begin(self.request.entry, self.request.begun)

    @contextmanager
    def write_turn(self) -> Iterator[None]:
        """Wait for this gate's earlier writes to the mailbox, then hold the ledger lock."""
        with (
            self.lanes.reserving(DRAFT_UNITS if self.request.action == "draft" else CHANGE_UNITS),
            self.context.write_queues[self.mailbox].turn(self._backoff.end),
            self.ledger.lock(self.mailbox),
        ):
            yield

    def run_approved(self, tool: str, arguments: Mapping[str, Any], approval: Approval) -> Answer:
        """Run a stored call under the current rules, which may require a further approval."""
        assert self._dispatch
        self.add_to_log(approver=approval.approver, approval_id=approval.id, approved_tool=tool)
        self.request.tool, self.request.arguments, self.request.approval = tool, arguments, approval
        return self._dispatch(self.request)

    def _sleep(self, seconds: float) -> None:
        self.context.write_queues[self.mailbox].note_pause(seconds)
        self.context.sleep(seconds)

    def _before_write(self) -> None:
        """Stops a handler that skipped its permission check. A LaneFailure frees the idempotency key."""
        if not self.permissions.may_write():
            raise LaneFailure("The gate did not put this write to the rules. Tell the operator.")
        try:
            self.log_start()
        except LogUnwritable as failure:
            raise LaneFailure(str(failure)) from None
