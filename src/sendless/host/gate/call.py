"""What a tool is given: the agent's settings and rules, its ledger, and the only way to a lane."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from sendless.host.common.lane_client import Attachments, LaneClient, Turn
from sendless.host.common.operations import OPERATIONS, LaneKind
from sendless.host.common.refusal import Refusal
from sendless.host.common.wire import Code, Identity, LaneError
from sendless.host.gate.admission import Decision, Verdict, Write, admit
from sendless.host.gate.config import GateConfig, LaneAddress
from sendless.host.gate.digest import digest
from sendless.host.gate.memory import Memory
from sendless.host.gate.permissions import Approval, Ask
from sendless.host.gate.refusal import NotAllowed
from sendless.host.gate.store.activity_log import ActivityLog, Entry, Unwritable
from sendless.host.gate.store.ledger import Ledger
from sendless.host.policy.decide import STRICTNESS, Facts, Ruling, at_best, concerning, decide
from sendless.host.policy.model import Action

Answer = str | Mapping[str, object]  # a mapping is sent as JSON text
Connect = Callable[[str], LaneClient]  # from a socket's path

_PASSING = (Code.UNAVAILABLE, Code.DEADLINE, Code.FAILED)


class LaneFailure(Refusal):
    """With `uncertain`, a write that may have reached Gmail. Without it, nothing has changed."""

    def __init__(self, message: str, *, uncertain: bool = False) -> None:
        super().__init__(message)
        self.uncertain = uncertain


class NotFound(LaneFailure):
    pass


@dataclass
class Request:
    """What the agent asked for, and the entry that the log will get for it."""

    tool: str = ""
    action: Action | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    entry: Entry = field(default_factory=lambda: Entry(""))
    approval: Approval | None = None
    begun: int | None = None  # its number among the log's unfinished calls


@dataclass(frozen=True)
class Shared:
    """What all the calls of one gate have in common."""

    config: GateConfig
    ledger: Ledger
    log: ActivityLog
    connect: Connect
    run: Callable[[Request], Answer]
    settings: Memory[Any]  # of each mailbox, as Gmail gave them a moment ago
    pages: Memory[Any]  # where a paged answer left off
    foreign: Memory[bool]  # the messages that were another agent's, which a search need not fetch again


class Call:
    """One tool call, on one mailbox."""

    def __init__(self, shared: Shared, mailbox: str, request: Request | None = None) -> None:
        self.shared, self.mailbox, self.request = shared, mailbox, request or Request()
        self.config, self.ledger, self.policy = shared.config, shared.ledger, shared.config.policy
        self.account = self.config.mailboxes[mailbox].account
        self._connect = shared.connect
        self._found: dict[LaneKind, Identity] = {}
        self._turn: Turn | None = None
        self._permitted: set[Action] = set()

    def ruling(self, action: Action, facts: Facts | None = None) -> Ruling:
        """Without facts, for a call that concerns no particular mail."""
        if facts is None:
            return at_best(self.policy.rules, action, self.mailbox)
        return decide(self.policy.rules, action, self.mailbox, facts)

    def depends_on_mail(self, action: Action) -> bool:
        return any(rule.depends_on_mail for _, rule in concerning(self.policy.rules, action, self.mailbox))

    def require(self, action: Action, facts: Facts | None = None, **about: object) -> None:
        """Return, or raise NotAllowed or Ask. An approval holds only while `about` stays what was shown."""
        self.obey(action, self.ruling(action, facts), **about)

    def obey(self, action: Action, ruling: Ruling, /, **about: object) -> None:
        self.record(ruling)
        if ruling.effect == "deny":
            raise NotAllowed
        if ruling.effect == "ask":
            request, question = self.request, digest([self.mailbox, action, about])
            answered = request.approval.covers if request.approval else ()
            if question not in answered:
                arguments = {**request.arguments, "mailbox": self.mailbox}
                covers = (*answered, question)
                raise Ask(request.tool, arguments, self.mailbox, action, ruling.rule, about, covers)
        self._permitted.add(action)

    def refuse(self, ruling: Ruling) -> NoReturn:
        self.record(ruling)
        raise NotAllowed

    def record(self, ruling: Ruling) -> None:
        """The log names the strictest ruling of a call, and of equals the last."""
        entry = self.request.entry
        if entry.decision is None or STRICTNESS[ruling.effect] >= STRICTNESS[entry.decision]:
            entry.decision, entry.rule = ruling.effect, ruling.rule

    def note(self, *, digest: str | None = None, approver: str | None = None, **ids: object) -> None:
        """Add to this call's entry in the activity log. Ids only: no words of a sender or the agent."""
        entry = self.request.entry
        entry.digest, entry.approver = digest or entry.digest, approver or entry.approver
        entry.ids.update({name: value for name, value in ids.items() if value is not None})

    def rerun(self, tool: str, arguments: Mapping[str, Any], approval: Approval) -> Answer:
        """Run a stored call as approved, under today's rules. It may raise a new Ask, which is then filed."""
        self.note(approver=approval.approver, approval_id=approval.id, approved_tool=tool)
        self.request.tool, self.request.arguments, self.request.approval = tool, arguments, approval
        return self.shared.run(self.request)

    def address(self, kind: LaneKind) -> LaneAddress:
        if (address := self.config.mailboxes[self.mailbox].lanes.get(kind)) is None:
            raise LaneFailure(f'The mailbox "{self.mailbox}" has no {kind} lane, which this needs.')
        return address

    def lane(self, kind: LaneKind, operation: str, **arguments: object) -> Any:
        """Admit and run an operation that changes nothing, and return gog's JSON."""
        self.admit(kind, operation)
        return self.run_admitted(kind, operation, arguments)

    def admit(self, kind: LaneKind, operation: str, write: Write | None = None) -> Identity:
        address = self.address(kind)
        if kind not in self._found:
            with _worded():
                self._found[kind] = self._connect(address.socket).identity()
        insist(admit(operation, address.expected, self._found[kind], write))
        if write:
            self.note(digest=write.digest)
        return self._found[kind]

    def run_admitted(
        self, kind: LaneKind, operation: str, arguments: Mapping[str, object], files: Attachments = ()
    ) -> Any:
        if OPERATIONS[operation].writes:
            self._before_writing()
        client = self._turn if kind == "draft" and self._turn else self._connect(self.address(kind).socket)
        with _worded():
            answer = client.call(operation, arguments, files)
        self._found[kind] = answer.identity
        return answer.result

    @contextmanager
    def drafts_to_oneself(self) -> Iterator[None]:
        """Begins once every earlier draft write has ended, be it another agent's or a killed gate's."""
        with _worded(), self._connect(self.address("draft").socket).turn() as turn:
            self._turn, self._found["draft"] = turn, turn.identity
            try:
                yield
            finally:
                self._turn = None

    def _before_writing(self) -> None:
        """A tool that forgot the rules must not get past them. A LaneFailure frees the attempt's key."""
        action = self.request.action
        if action is None or (
            action not in self._permitted
            and (self.depends_on_mail(action) or self.ruling(action).effect != "allow")
        ):
            raise LaneFailure("The gate did not put this write to the rules. Tell the operator.")
        try:
            self.request.begun = self.shared.log.begin(self.request.entry, self.request.begun)
        except Unwritable as failure:
            raise LaneFailure(str(failure)) from None


def insist(decision: Decision) -> None:
    if decision.verdict is not Verdict.READY:
        raise LaneFailure(decision.reason)


@contextmanager
def _worded() -> Iterator[None]:
    """Passes on the lane's own words, and never gog's, which can quote mail."""
    try:
        yield
    except LaneError as error:
        failure = NotFound if error.code is Code.NOT_FOUND else LaneFailure
        again = " Try again shortly." if error.code in _PASSING and not error.uncertain else ""
        raise failure(error.message + again, uncertain=error.uncertain) from None
