"""One request and one response per connection, in the lanes' wire format, for the other services."""

import json
import socket
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from sendless.host.common import systemd, wire
from sendless.host.common.wire import Code, LaneError

IDLE_TIMEOUT_SECONDS = 30

Handler = Callable[[str, dict[str, Any], int], object]  # takes the operation, its arguments and a uid


def serve_one(connection: socket.socket, users: Collection[str], handle: Handler) -> None:
    """Serve one request from root or one of `users`, then close the connection."""
    with connection, suppress(OSError, EOFError):
        connection.settimeout(IDLE_TIMEOUT_SECONDS)
        try:
            if not systemd.is_allowed(uid := systemd.peer_uid(connection), users):
                raise LaneError(Code.DENIED, "This user is not admitted.")
            operation, arguments, _ = wire.receive_request(connection, 0)
            wire.send(connection, {}, [json.dumps(handle(operation, arguments, uid)).encode()])
        except LaneError as error:
            wire.send(connection, {"failure": {"code": error.code, "message": error.message}})


def call(path: str, operation: str, arguments: Mapping[str, object], timeout: float = 120) -> Any:
    """Every failure is a LaneError."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connection.connect(path)
            wire.send_request(connection, wire.Request(operation, dict(arguments)))
            message, files = wire.receive(connection, wire.MAX_RESULT)
    except (OSError, EOFError) as error:
        code = Code.DENIED if isinstance(error, PermissionError) else Code.UNAVAILABLE
        raise LaneError(code, f"{path} did not answer: {error}.") from None
    if failure := message.get("failure"):
        raise LaneError(Code(failure["code"]), failure["message"])
    return json.loads(files[0])
