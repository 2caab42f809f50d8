"""Serves a lane's socket: checks the caller, runs the operation and sends the response."""

import fcntl
import json
import math
import select
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sendless.host.common import locks, probe, systemd, wire
from sendless.host.common.fair_semaphore import FairSemaphore
from sendless.host.common.operations import OPERATIONS, gog_flags, is_write
from sendless.host.common.serving import Acceptor, log, serve_in_threads
from sendless.host.common.wire import BEGIN_WRITE_SESSION, Code, Identity, LaneError, Request
from sendless.host.lane import commands
from sendless.host.lane.budget import Budget
from sendless.host.lane.commands import Arguments, Values
from sendless.host.lane.gog import Keyring, LaneContext, Output, prove


@dataclass(frozen=True)
class Limits:
    """Times are in seconds."""

    read_timeout: float = 60  # for one run of gog
    write_timeout: float = 120
    lock_timeout: float = 60  # for a lock, a process slot, or a previous lane's gog to exit
    idle_timeout: float = 30  # for a caller to send or receive
    session_timeout: float = 120  # after which a write session accepts no more calls
    max_processes: int = 8  # runs of gog, and the read lane's own requests
    max_connections: int = 32  # any more wait in the socket's backlog


LIMITS = Limits()


class Lane:
    def __init__(self, context: LaneContext, keyring: Keyring, limits: Limits, lock: int | None) -> None:
        """`lock` is the open file that `config.lock` names, if any."""
        self._lock = lock
        self._context, self._config, self._keyring, self._limits = context, context.config, keyring, limits
        self._process_slots = FairSemaphore(limits.max_processes)
        self._write_lock = FairSemaphore(1)
        self._release = probe.parse_release(context.gog.version) or ()
        self._scopes: tuple[str, ...] | None = None
        self._budget = Budget(context.config.budget, context.config.agents)

    def serve(self, listener: socket.socket, stop: socket.socket) -> None:
        """Serve until `stop` is readable, then finish the requests in progress.

        Later connections stay in the backlog, which systemd keeps for the next lane process.
        """
        serve_in_threads(listener, self._handle_connection, self._limits.max_connections, stop)

    @staticmethod
    def prove(context: LaneContext, timeout: float) -> dict[str, Any]:
        return prove(context, timeout)

    def prove_token(self) -> dict[str, Any]:
        with self._acquire(self._process_slots):
            return self.prove(self._context, self._limits.read_timeout)

    def identity(self) -> Identity:
        config, gog, credential = self._config, self._context.gog, self._context.credential
        return Identity(
            mailbox=config.mailbox,
            kind=config.kind,
            user=config.user,
            home=config.home,
            gog_version=gog.version,
            gog_sha256=gog.executable.sha256,
            gog_profile=gog.profile,
            flags=gog_flags(config.kind),
            account=config.account,
            client=config.client,
            client_id=credential.client_id,
            authorized=credential.refresh_token is not None,
            scopes=self._scopes,
        )

    def _handle_connection(self, connection: socket.socket) -> None:
        with connection:
            try:
                connection.settimeout(self._limits.idle_timeout)
                uid = systemd.peer_uid(connection)
                if systemd.is_allowed(uid, self._config.callers):
                    self._serve_requests(connection, uid)
                else:
                    log(f"turned away uid {uid}")
                    denied = LaneError(Code.DENIED, "This user may not call the lane.")
                    wire.send(connection, denied.to_wire())
            except (OSError, EOFError):
                pass  # the caller disconnected or stopped reading
            except Exception as error:
                # A disconnect tells the caller that the outcome is unknown. The error text could hold mail.
                log(f"dropped a connection after an unexpected {type(error).__name__}")

    def _serve_requests(self, connection: socket.socket, uid: int) -> None:
        """Serve one request or one write session. A lone write takes the same lock as a session."""
        try:
            request = _receive_request(connection)
            session = request.operation == BEGIN_WRITE_SESSION
            wait = _seconds_to_wait(request) if session else math.inf
            writes = session or is_write(request.operation)
            with self._acquire(self._write_lock, wait) if writes else nullcontext():
                self._respond(connection, request, uid)
                if session:
                    self._serve_write_session(connection, uid)
        except LaneError as error:
            self._send(connection, error.to_wire())

    def _serve_write_session(self, connection: socket.socket, uid: int) -> None:
        deadline = time.monotonic() + self._limits.session_timeout
        while (remaining := deadline - time.monotonic()) > 0:
            if not select.select([connection], [], [], min(remaining, self._limits.idle_timeout))[0]:
                break
            self._respond(connection, _receive_request(connection), uid)
        raise _timed_out()

    def _respond(self, connection: socket.socket, request: Request, uid: int) -> None:
        try:
            output = self._perform(*request, uid)
        except LaneError as error:
            log(f"{request.operation if request.operation in OPERATIONS else 'request'}: {error.code}")
            self._send(connection, error.to_wire())
        else:
            self._send(connection, {"replayed": output.replayed}, [output.content])

    def _send(self, connection: socket.socket, message: dict[str, Any], files: Sequence[bytes] = ()) -> None:
        wire.send(connection, {**message, "identity": vars(self.identity())}, files)

    def _perform(self, operation: str, values: Values, files: Sequence[bytes], uid: int) -> Output:
        if operation in ("identity", BEGIN_WRITE_SESSION):
            return Output(b"{}")
        if operation == "prove":
            if uid != 0:
                raise LaneError(Code.DENIED, "Only root may ask a lane to prove its token.")
            return Output(json.dumps({**self.prove_token(), "usage": self._budget.usage()}).encode())
        if problem := self._why_unsupported(operation, values):
            raise LaneError(Code.UNSUPPORTED, problem)
        result = self._run(operation, values, files)
        if self._scopes is None:
            with suppress(OSError):  # the response must still be sent, since a write may have happened
                self._scopes = self._keyring.scopes()
        return result

    def _why_unsupported(self, operation: str, values: Values) -> str | None:
        kind, gog = self._config.kind, self._context.gog
        if operation not in commands.BUILDERS or kind not in OPERATIONS[operation].lanes:
            return f"The {kind} lane has no such operation."
        if (command := OPERATIONS[operation].command) not in gog.commands:
            return f'The gog profile "{gog.profile}" does not include `{command.replace(".", " ")}`.'
        return commands.known_defect(operation, values, self._release)

    def _run(self, operation: str, values: Values, files: Sequence[bytes]) -> Output:
        writes = is_write(operation)
        timeout = self._limits.write_timeout if writes else self._limits.read_timeout
        with ExitStack() as stack:
            try:
                folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
                command = commands.build(operation, values, files, folder, self._release)
                for path, content in command.files.items():
                    Path(path).parent.mkdir(exist_ok=True)
                    Path(path).write_bytes(content)
            except OSError as error:
                raise LaneError(Code.FAILED, f"The lane could not stage files: {error.strerror}.") from None
            with self._drafts_lock() if writes else nullcontext(), self._acquire(self._process_slots):
                try:
                    return self._keyring.call(command.arguments(operation), timeout=timeout, writes=writes)
                except LaneError as error:
                    if error.code is Code.REFUSED and command.refusal_hint:
                        error.message += f" {command.refusal_hint}"
                    raise

    @contextmanager
    def _drafts_lock(self) -> Iterator[None]:
        """The file lock between the draft lane and the send lane. It does not exclude this lane's threads."""
        with ExitStack() as stack:
            if self._lock is not None:
                if not locks.acquire(self._lock, self._limits.lock_timeout):
                    raise _busy_error()
                stack.callback(fcntl.flock, self._lock, fcntl.LOCK_UN)
            yield

    @contextmanager
    def _acquire(self, semaphore: FairSemaphore, wait: float = math.inf) -> Iterator[None]:
        if not semaphore.acquire(min(wait, self._limits.lock_timeout)):
            raise _busy_error()
        try:
            yield
        finally:
            semaphore.release()


def reject_pending(listener: socket.socket) -> None:
    """Send an error to each queued caller of a lane that cannot start, so that none is left waiting."""
    failure = LaneError(Code.UNAVAILABLE, "The lane failed its checks at start.").to_wire()
    while select.select([listener], [], [], 0)[0] and (connection := Acceptor().accept(listener)):
        with connection, suppress(OSError):
            wire.send(connection, failure)


def _receive_request(connection: socket.socket) -> Request:
    try:
        return wire.receive_request(connection, wire.MAX_ATTACHED)
    except TimeoutError:
        raise _timed_out() from None


def _seconds_to_wait(request: Request) -> int:
    return Arguments(request.arguments, (), "").integer("wait", default=3600, maximum=3600, minimum=0)


def _timed_out() -> LaneError:
    """Sent before closing, because a bare disconnect would make a write in transit uncertain."""
    return LaneError(Code.DEADLINE, "The lane stopped waiting for this call, and did nothing.")


def _busy_error() -> LaneError:
    return LaneError(Code.BUSY, "The lane is busy. Try again shortly.")
