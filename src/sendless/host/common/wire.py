"""The protocol between a lane and its callers.

A message is a four-byte length and a JSON object. Files are passed with it as descriptors. A connection
carries one request and its response, unless that request begins a write session (see `LaneClient`).

    request   {"format": 1, "operation": …, "arguments": {…}}      and one file for each attachment
    response  {"identity": {…}, "replayed": …}                     and one file, the result
    failure   {"identity": {…}, "failure": {"code", "message", "uncertain", "detail", "retry_after"}}
"""

import json
import os
import socket
import stat
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import IO, Any, NamedTuple

FORMAT = 1
MAX_MESSAGE = 16 * 2**20
MAX_FILES = 100
MAX_RESULT = 128 * 2**20  # Gmail receives up to 50 MB, and its API encodes that once more
MAX_BATCH = 50  # read requests, as Google advises
MAX_ATTACHED = 20_000_000  # about the most that Google takes once gog has encoded it
BEGIN_WRITE_SESSION = "turn"  # the operation's name on the wire

_LENGTH = struct.Struct("!I")


class Code(StrEnum):
    UNAVAILABLE = "unavailable"  # no lane answered
    DENIED = "denied"  # not for this caller
    REFUSED = "refused"  # bad input
    UNSUPPORTED = "unsupported"  # not on this lane, profile or gog version
    BUSY = "busy"
    WAITING = "waiting"  # for authorization
    EXPIRED = "expired"
    FORBIDDEN = "forbidden"  # by Google
    NOT_FOUND = "not_found"
    RATE_LIMITED = "rate_limited"
    DEADLINE = "deadline"
    TOO_LARGE = "too_large"
    FAILED = "failed"


@dataclass(frozen=True)
class Identity:
    """A lane's verified description of itself, sent with every response."""

    mailbox: str
    kind: str
    user: str
    home: str
    gog_version: str
    gog_sha256: str
    gog_profile: str
    flags: tuple[str, ...]  # that gog gets on every call
    account: str
    client: str
    client_id: str
    authorized: bool
    scopes: tuple[str, ...] | None  # as Google granted them; None until a call has worked

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "Identity":
        """Unknown keys are ignored, so that a lane can be upgraded before its callers."""
        values: dict[str, Any] = {field.name: document[field.name] for field in fields(cls)}
        values["flags"] = tuple(values["flags"])
        values["scopes"] = None if values["scopes"] is None else tuple(values["scopes"])
        return cls(**values)


class LaneError(Exception):
    """A failed call.

    `uncertain` marks a write that may have reached Gmail. Without it the mailbox is certainly unchanged.
    `message` is the kit's own text. `detail` is gog's, which can quote mail: never show it to a model.
    `retry_after` is in seconds, if it is known when a call that was rate-limited will fit.
    """

    def __init__(
        self,
        code: Code,
        message: str,
        *,
        uncertain: bool = False,
        detail: str = "",
        retry_after: float | None = None,
        identity: Identity | None = None,
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.uncertain = code, message, uncertain
        self.detail, self.retry_after, self.identity = detail, retry_after, identity

    def to_wire(self) -> dict[str, Any]:
        names = ("code", "message", "uncertain", "detail", "retry_after")
        return {"failure": {name: getattr(self, name) for name in names}}

    @classmethod
    def from_wire(cls, message: Mapping[str, Any]) -> "LaneError":
        failure = message["failure"]
        return cls(
            Code(failure["code"]),
            failure["message"],
            uncertain=failure["uncertain"],
            detail=failure["detail"],
            retry_after=failure.get("retry_after"),
            identity=Identity.parse(message["identity"]) if "identity" in message else None,
        )


class Request(NamedTuple):
    operation: str
    arguments: dict[str, Any]
    files: Sequence[bytes] = ()


@contextmanager
def memory_file(content: bytes = b"") -> Iterator[IO[bytes]]:
    """A file with no name, which never touches a disk."""
    with open(os.memfd_create("sendless"), "w+b") as file:
        file.write(content)
        file.seek(0)
        yield file


def send(connection: socket.socket, message: Mapping[str, Any], files: Sequence[bytes] = ()) -> None:
    payload = json.dumps(message).encode()
    if len(payload) > MAX_MESSAGE or len(files) > MAX_FILES:
        raise _too_large()
    with ExitStack() as stack:
        descriptors = [stack.enter_context(memory_file(content)).fileno() for content in files]
        socket.send_fds(connection, [_LENGTH.pack(len(payload))], descriptors)
    connection.sendall(payload)


def receive(connection: socket.socket, file_limit: int) -> tuple[dict[str, Any], list[bytes]]:
    """Receive a message, and files of at most `file_limit` bytes in all. EOFError if the peer closed."""
    start, descriptors, flags, _ = socket.recv_fds(connection, _LENGTH.size, MAX_FILES)
    try:
        (length,) = _LENGTH.unpack(start + _receive_exactly(connection, _LENGTH.size - len(start)))
        if length > MAX_MESSAGE or flags & socket.MSG_CTRUNC:
            raise _too_large()
        return _parse(_receive_exactly(connection, length)), _read_files(descriptors, file_limit)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def send_request(connection: socket.socket, request: Request) -> bool:
    """Returns whether all of it was sent. A server that rejects the caller responds and closes at once."""
    message = {"format": FORMAT, "operation": request.operation, "arguments": request.arguments}
    with suppress(BrokenPipeError, ConnectionResetError):
        send(connection, message, request.files)
        return True
    return False


def receive_request(connection: socket.socket, file_limit: int) -> Request:
    message, files = receive(connection, file_limit)
    operation, arguments = message.get("operation"), message.get("arguments", {})
    if message.get("format") != FORMAT or not isinstance(operation, str) or not isinstance(arguments, dict):
        raise LaneError(Code.REFUSED, f"This is not a request in format {FORMAT}.")
    return Request(operation, arguments, files)


def _receive_exactly(connection: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (chunk := connection.recv(min(size - len(data), 2**18))):
            raise EOFError("the connection was closed")
        data += chunk
    return bytes(data)


def _parse(payload: bytes) -> dict[str, Any]:
    try:
        message = json.loads(payload)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise LaneError(Code.REFUSED, "The message is not a JSON object.")
    return message


def _read_files(descriptors: Sequence[int], limit: int) -> list[bytes]:
    """Reads the descriptors directly. Reopening one would use this process's permissions for the sender."""
    stats = [os.fstat(descriptor) for descriptor in descriptors]
    if not all(stat.S_ISREG(each.st_mode) for each in stats):
        raise LaneError(Code.REFUSED, "Only regular files can be attached.")
    if sum(each.st_size for each in stats) > limit:
        raise LaneError(Code.TOO_LARGE, f"The files are larger than {limit // 10**6} MB together.")
    try:
        return [os.pread(fd, each.st_size, 0) for fd, each in zip(descriptors, stats, strict=True)]
    except OSError:
        raise LaneError(Code.REFUSED, "An attached file is not open for reading.") from None


def _too_large() -> LaneError:
    limits = f"{MAX_MESSAGE // 2**20} MiB of text and {MAX_FILES} files"
    return LaneError(Code.TOO_LARGE, f"A request may hold at most {limits}.")
