"""The host's end of a call from the controller: it parses the request and prints the reply as JSON."""

import base64
import json
import os
import sys
import zlib
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

PROBLEM_STATUS = 79
CHUNK_PREFIX = b"sendless-chunk:"

_field_types = cache(get_type_hints)


class Problem(Exception):
    """Why a call failed and what to do about it, for a person. Never holds a secret."""


def serve(function: Callable[[Any], object], request: object) -> int:
    reset_environment()
    try:
        print(to_json(call(function, request)))
    except Problem as problem:
        print(" ".join(str(problem).splitlines()), file=sys.stderr)
        return PROBLEM_STATUS
    return 0


def call(function: Callable[[Any], object], request: object) -> object:
    """`request` is parsed JSON."""
    request_type, _ = get_type_hints(function).values()
    return function(from_json(request_type, request))


def emit(chunk: bytes) -> None:
    """Send bytes ahead of the reply, to a controller that called with `remote.stream`. Keep a chunk small."""
    sys.stdout.buffer.write(b"\n" + CHUNK_PREFIX + base64.b64encode(zlib.compress(chunk, 1)) + b"\n")
    sys.stdout.buffer.flush()


def to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, default=lambda x: vars(x) if is_dataclass(x) else sorted(x))


def from_json(kind: Any, value: Any) -> Any:
    """Rebuild the dataclasses and tuples in parsed JSON. A missing or unknown field is an error."""
    origin, arguments = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if origin in (Union, UnionType):  # only X | None
        return from_json(arguments[0], value)
    if origin in (list, tuple):
        return origin(from_json(arguments[0], item) for item in value)
    if origin is dict:
        return {key: from_json(arguments[1], item) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        types = _field_types(kind)
        return kind(**{name: from_json(types[name], item) for name, item in value.items()})
    return value


def reset_environment() -> None:
    """Make the SSH login's environment and umask irrelevant."""
    login = os.environ.get("SUDO_USER", "root")
    os.environ.clear()
    os.environ.update(
        PATH="/usr/sbin:/usr/bin:/sbin:/bin",
        LC_ALL="C.UTF-8",
        DEBIAN_FRONTEND="noninteractive",
        SUDO_USER=login,
    )
    os.umask(0o022)
    os.chdir("/")
