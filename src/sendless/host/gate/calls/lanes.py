"""One call's session with the lanes of a mailbox. The gate reaches a lane in no other way."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sendless.host.common.lane_client import Attachments, LaneClient, LaneConnection
from sendless.host.common.operations import OPERATIONS, LaneKind
from sendless.host.common.refusal import Refusal
from sendless.host.common.wire import Code, Identity, LaneError
from sendless.host.gate.admission import Verdict, Write, admit
from sendless.host.gate.config import LaneAddress, Mailbox
from sendless.host.gate.store.activity_log import Entry

_TRANSIENT = (Code.UNAVAILABLE, Code.DEADLINE, Code.FAILED)


class LaneFailure(Refusal):
    """If `uncertain`, a write may have reached Gmail. Otherwise nothing has changed."""

    def __init__(self, message: str, *, uncertain: bool = False) -> None:
        super().__init__(message)
        self.uncertain = uncertain


class NotFound(LaneFailure):
    pass


class LaneSession:
    def __init__(self, name: str, mailbox: Mailbox, entry: Entry, before_write: Callable[[], None]) -> None:
        self._name, self._mailbox, self._entry, self._before_write = name, mailbox, entry, before_write
        self._identities: dict[LaneKind, Identity] = {}
        self._locked_client: LaneConnection | None = None

    def address(self, kind: LaneKind) -> LaneAddress:
        if (address := self._mailbox.lanes.get(kind)) is None:
            raise LaneFailure(f'The mailbox "{self._name}" has no {kind} lane, which this needs.')
        return address

    def query(self, kind: LaneKind, operation: str, **arguments: object) -> Any:
        """Admit and run a read-only operation, and return gog's JSON."""
        self.admit(kind, operation)
        return self.run_admitted(kind, operation, arguments)

    def message(self, kind: LaneKind, message_id: str, format: str, **options: object) -> Any:
        return self.query(kind, "get_message", message_id=message_id, format=format, **options)["message"]

    def thread(self, thread_id: str) -> list[Mapping[str, Any]]:
        """The thread's messages, oldest first. The rules have not been applied to them."""
        return self.query("read", "get_thread", thread_id=thread_id)["thread"].get("messages") or []

    def labels(self) -> list[Mapping[str, Any]]:
        return self.query("read", "list_labels").get("labels") or []

    def admit(self, kind: LaneKind, operation: str, write: Write | None = None) -> Identity:
        address = self.address(kind)
        if kind not in self._identities:
            with _translate_errors():
                self._identities[kind] = LaneClient(address.socket).identity()
        decision = admit(operation, address.expected, self._identities[kind], write)
        if decision.verdict is not Verdict.READY:
            raise LaneFailure(decision.reason)
        if write:
            self._entry.digest = write.digest
        return self._identities[kind]

    def run_admitted(
        self, kind: LaneKind, operation: str, arguments: Mapping[str, object], files: Attachments = ()
    ) -> Any:
        if OPERATIONS[operation].writes:
            self._before_write()
        client = (kind == "draft" and self._locked_client) or LaneClient(self.address(kind).socket)
        with _translate_errors():
            answer = client.call(operation, arguments, files)
        self._identities[kind] = answer.identity
        return answer.result

    @contextmanager
    def draft_lock(self) -> Iterator[None]:
        """Waits for every earlier draft write to end, including another agent's or a killed gate's."""
        with _translate_errors(), LaneClient(self.address("draft").socket).write_session() as client:
            self._locked_client, self._identities["draft"] = client, client.identity
            try:
                yield
            finally:
                self._locked_client = None


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Passes on the lane's message and drops gog's, which can quote mail."""
    try:
        yield
    except LaneError as error:
        failure = NotFound if error.code is Code.NOT_FOUND else LaneFailure
        advice = " Try again shortly." if error.code in _TRANSIENT and not error.uncertain else ""
        raise failure(error.message + advice, uncertain=error.uncertain) from None
