"""Serve a lane's socket: admit the caller, run the operation, answer."""

import fcntl
import json
import select
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sendless.host.common import locks, probe, systemd, wire
from sendless.host.common.operations import OPERATIONS, is_write, switches
from sendless.host.common.wire import BEGIN_WRITE_SESSION, Code, Identity, LaneError, Request
from sendless.host.lane import commands
from sendless.host.lane.gog import Keyring, Kit, prove


@dataclass(frozen=True)
class Limits:
    """Times are in seconds."""

    read: float = 60  # for one run of gog
    write: float = 120
    wait: float = 60  # for a turn, for a free slot, or for an earlier lane's gog to end
    idle: float = 30  # for a caller to speak or listen
    turn: float = 120  # after which a turn takes no further call
    processes: int = 8
    connections: int = 32  # any more wait in the socket's backlog


LIMITS = Limits()


class Lane:
    def __init__(self, kit: Kit, keyring: Keyring, limits: Limits, lock: int | None = None) -> None:
        """`lock` is the open file that `config.lock` names."""
        self._lock = lock
        self._kit, self._config, self._keyring, self._limits = kit, kit.config, keyring, limits
        self._slots = threading.Semaphore(limits.processes)
        self._writing = threading.Semaphore(1)
        self._scopes: tuple[str, ...] | None = None

    def serve(self, listener: socket.socket, stop: socket.socket) -> None:
        """Until `stop` is readable, and then until the last answer has gone out.

        Connections that arrive meanwhile stay in the backlog, which systemd keeps for the next lane.
        """
        room = threading.Semaphore(self._limits.connections)
        with ThreadPoolExecutor(self._limits.connections) as pool:
            while room.acquire() and stop not in select.select([listener, stop], [], [])[0]:
                connection, _ = listener.accept()
                pool.submit(self._attend, connection).add_done_callback(lambda _: room.release())

    def identity(self) -> Identity:
        config, gog, credential = self._config, self._kit.gog, self._kit.credential
        return Identity(
            mailbox=config.mailbox,
            kind=config.kind,
            user=config.user,
            home=config.home,
            gog_version=gog.version,
            gog_sha256=gog.executable.sha256,
            gog_profile=gog.profile,
            flags=switches(config.kind),
            account=config.account,
            client=config.client,
            client_id=credential.client_id,
            authorized=credential.refresh_token is not None,
            scopes=self._scopes,
        )

    def _attend(self, connection: socket.socket) -> None:
        with connection:
            try:
                connection.settimeout(self._limits.idle)
                uid = systemd.peer_uid(connection)
                if systemd.admitted(uid, self._config.callers):
                    self._converse(connection, uid)
                else:
                    _log(f"turned away uid {uid}")
                    denied = LaneError(Code.DENIED, "This user may not call the lane.")
                    wire.send(connection, _failure(denied))
            except (OSError, EOFError):
                pass  # the caller has gone or stopped listening
            except Exception as error:
                # Hanging up tells the caller that the outcome is unknown. The error's text might hold mail.
                _log(f"dropped a connection after an unexpected {type(error).__name__}")

    def _converse(self, connection: socket.socket, uid: int) -> None:
        """One request, or the requests of one turn."""
        try:
            request = _request(connection)
            session = request.operation == BEGIN_WRITE_SESSION
            with self._holding(self._writing) if session or is_write(request.operation) else nullcontext():
                self._answer(connection, request, uid)
                if session:
                    self._serve_write_session(connection, uid)
        except LaneError as error:
            self._send(connection, _failure(error))

    def _serve_write_session(self, connection: socket.socket, uid: int) -> None:
        deadline = time.monotonic() + self._limits.turn
        while (remaining := deadline - time.monotonic()) > 0:
            if not select.select([connection], [], [], min(remaining, self._limits.idle))[0]:
                break
            self._answer(connection, _request(connection), uid)
        raise _lapsed()

    def _answer(self, connection: socket.socket, request: Request, uid: int) -> None:
        try:
            result = self._perform(*request, uid)
        except LaneError as error:
            _log(f"{request.operation if request.operation in OPERATIONS else 'request'}: {error.code}")
            self._send(connection, _failure(error))
        else:
            self._send(connection, {}, [result])

    def _send(self, connection: socket.socket, reply: Mapping[str, Any], files: Sequence[bytes] = ()) -> None:
        wire.send(connection, {**reply, "identity": asdict(self.identity())}, files)

    def _perform(
        self, operation: str, values: Mapping[str, object], files: Sequence[bytes], uid: int
    ) -> bytes:
        if operation in ("identity", BEGIN_WRITE_SESSION):
            return b"{}"
        if operation == "prove":
            if uid != 0:
                raise LaneError(Code.DENIED, "Only root may ask a lane to prove its token.")
            with self._holding(self._slots):
                return json.dumps(prove(self._kit, self._limits.read)).encode()
        if problem := self._unsupported(operation, values):
            raise LaneError(Code.UNSUPPORTED, problem)
        result = self._run(operation, values, files)
        if self._scopes is None:
            with suppress(OSError):  # a write has happened, and its answer must go out
                self._scopes = self._keyring.scopes()
        return result

    def _unsupported(self, operation: str, values: Mapping[str, object]) -> str | None:
        kind, gog = self._config.kind, self._kit.gog
        if operation not in commands.BUILDERS or kind not in OPERATIONS[operation].lanes:
            return f"The {kind} lane has no such operation."
        if (command := OPERATIONS[operation].command) not in gog.commands:
            return f'The gog profile "{gog.profile}" does not include `{command.replace(".", " ")}`.'
        return commands.known_defect(operation, values, probe.release(gog.version) or ())

    def _run(self, operation: str, values: Mapping[str, object], files: Sequence[bytes]) -> bytes:
        writes = is_write(operation)
        deadline = self._limits.write if writes else self._limits.read
        with ExitStack() as stack:
            try:
                folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
                command = commands.build(operation, values, files, folder)
                for path, content in command.inputs.items():
                    Path(path).parent.mkdir(exist_ok=True)
                    Path(path).write_bytes(content)
            except OSError as error:
                raise LaneError(Code.FAILED, f"The lane could not stage files: {error.strerror}.") from None
            with self._drafts_lock() if writes else nullcontext(), self._holding(self._slots):
                return self._keyring.call(command.arguments(operation), deadline=deadline, writes=writes)

    @contextmanager
    def _drafts_lock(self) -> Iterator[None]:
        """The file lock between the draft lane and the send lane. It does not exclude this lane's threads."""
        with ExitStack() as stack:
            if self._lock is not None:
                if not locks.acquire(self._lock, self._limits.wait):
                    raise _busy()
                stack.callback(fcntl.flock, self._lock, fcntl.LOCK_UN)
            yield

    @contextmanager
    def _holding(self, semaphore: threading.Semaphore) -> Iterator[None]:
        if not semaphore.acquire(timeout=self._limits.wait):
            raise _busy()
        try:
            yield
        finally:
            semaphore.release()


def dismiss(listener: socket.socket) -> None:
    """Answer those who wait for a lane that cannot start. Otherwise they would stay in the backlog."""
    failure = _failure(LaneError(Code.UNAVAILABLE, "The lane failed its checks at start."))
    while select.select([listener], [], [], 0)[0]:
        with listener.accept()[0] as connection, suppress(OSError):
            wire.send(connection, failure)


def _request(connection: socket.socket) -> Request:
    try:
        return wire.receive_request(connection, wire.MAX_ATTACHED)
    except TimeoutError:
        raise _lapsed() from None


def _lapsed() -> LaneError:
    """The answer to a request that may be on its way. A bare hang-up would leave a write in doubt."""
    return LaneError(Code.DEADLINE, "The lane stopped waiting for this call, and did nothing.")


def _busy() -> LaneError:
    return LaneError(Code.BUSY, "The lane is busy. Try again shortly.")


def _failure(error: LaneError) -> dict[str, Any]:
    return {"failure": {name: getattr(error, name) for name in ("code", "message", "uncertain", "detail")}}


def _log(line: str) -> None:
    with suppress(OSError):
        sys.stderr.write(f"{line}\n")
