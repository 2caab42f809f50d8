"""Calls the renderer. What it parsed may have taken it over, so each answer is checked against its type."""

import json
import re
import socket
import threading
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

from sendless.host.common import wire
from sendless.host.common.refusal import Refusal
from sendless.host.common.wire import LaneError

T = TypeVar("T")

DEADLINE_SECONDS = 40  # for one call, on the clock. OpenClaw waits a minute for a tool.
MAX_RESULT_BYTES = 64 * 2**20
BUSY, OVER_LIMIT = "busy", "over_limit"

_CODE = re.compile(r"[A-Za-z_]{1,32}")  # callers log it, so it must not be a way to pass on mail
_field_types = cache(get_type_hints)
_slots = threading.Semaphore(4)  # fewer than the renderer allows a user, whose last workers may be exiting


class RenderFailed(Exception):
    """These bytes cannot be rendered, now or later. `code` is OVER_LIMIT, or the operation's own word."""

    def __init__(self, code: str) -> None:
        self.code = code


class RendererUnavailable(Refusal):
    def __init__(self, state: str) -> None:
        super().__init__(f"The renderer {state}. Try again shortly, and tell the operator if this goes on.")


@dataclass(frozen=True)
class Renderer:
    socket: str

    def call(self, returns: type[T], operation: str, data: bytes, **arguments: object) -> T:
        """`operations.py` lists them. Raises RenderFailed or RendererUnavailable."""
        try:
            message, files = self._exchange(wire.Request(operation, arguments, [data]))
            if (failure := message.get("failure")) is None:
                return cast(T, _decode(returns, json.loads(files[0])))
        except PermissionError:
            raise RendererUnavailable("is closed to this login") from None
        except (OSError, EOFError):
            raise RendererUnavailable("did not answer") from None
        except (LaneError, LookupError, ValueError, RecursionError):
            failure = OVER_LIMIT
        if failure == BUSY:
            raise RendererUnavailable("could not take the call")
        raise RenderFailed(failure if isinstance(failure, str) and _CODE.fullmatch(failure) else OVER_LIMIT)

    def _exchange(self, request: wire.Request) -> tuple[dict[str, Any], list[bytes]]:
        if not _slots.acquire(timeout=DEADLINE_SECONDS):
            raise RendererUnavailable("is busy")
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(DEADLINE_SECONDS + 5)
                connection.connect(self.socket)
                wire.send_request(connection, request)
                return wire.receive(connection, MAX_RESULT_BYTES)
        finally:
            _slots.release()


def _decode(kind: Any, value: Any) -> Any:
    """For plain values, `X | None`, lists, dicts and named tuples. Raises ValueError for another shape."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _decode(arguments[0], value)
    if origin in (list, tuple) and isinstance(value, list):
        return origin(_decode(arguments[0], item) for item in value)
    if origin is Literal and value in arguments:
        return value
    if origin is dict and isinstance(value, dict):
        return {_decode(str, key): _decode(arguments[1], item) for key, item in value.items()}
    if hasattr(kind, "_fields") and isinstance(value, list):
        return kind(*(_decode(*field) for field in zip(_field_types(kind).values(), value, strict=True)))
    if type(value) is not kind:
        raise ValueError(f"not a {kind}")
    if kind is str:
        value.encode()  # JSON can carry a lone surrogate, which would make the caller raise later
    return value
