"""Calls the renderer. What it parsed may have taken it over, so each answer is checked against its type."""

import json
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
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
        with closing(Session(self)) as session:
            session.submit(operation, data, **arguments)
            return session.receive(returns)


class Session:
    """One worker, which begins with the first request and ends on `close`. It sees the data of them all."""

    def __init__(self, renderer: Renderer) -> None:
        self._path, self._stack = renderer.socket, ExitStack()
        self._connection: socket.socket | None = None

    def submit(self, operation: str, data: bytes, **arguments: object) -> None:
        """Does not wait for the answer."""
        if len(data) > wire.MAX_RESULT:
            raise RenderFailed(OVER_LIMIT)
        with _translate_errors():
            self._connection = self._connection or self._connect()
            wire.send_request(self._connection, wire.Request(operation, arguments, [data]))

    def receive(self, returns: type[T]) -> T:
        """The answer to the oldest request that has none yet."""
        assert self._connection
        with _translate_errors():
            message, files = wire.receive(self._connection, MAX_RESULT_BYTES)
            if (failure := message.get("failure")) is None:
                return cast(T, _decode(returns, json.loads(files[0])))
        if failure == BUSY:
            raise RendererUnavailable("could not take the call")
        raise RenderFailed(failure if isinstance(failure, str) and _CODE.fullmatch(failure) else OVER_LIMIT)

    def close(self) -> None:
        self._stack.close()

    def _connect(self) -> socket.socket:
        if not _slots.acquire(timeout=DEADLINE_SECONDS):
            raise RendererUnavailable("is busy")
        self._stack.callback(_slots.release)
        connection = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(DEADLINE_SECONDS + 5)
        connection.connect(self._path)
        return connection


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise RendererUnavailable("is closed to this login") from None
    except (OSError, EOFError):
        raise RendererUnavailable("did not answer") from None
    except (LaneError, LookupError, ValueError, RecursionError):
        raise RenderFailed(OVER_LIMIT) from None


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
