"""Serves one connection in a process that has just been forked, under limits that it cannot lift again."""

import json
import os
import resource
import socket
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from sendless.host.common import wire
from sendless.host.renderer import confinement
from sendless.host.renderer.client import MAX_RESULT_BYTES, RenderFailed
from sendless.host.renderer.documents.result import Unreadable
from sendless.host.renderer.operations import LARGEST, OPERATIONS, Limits

# Exit codes. Callers remember a failure, so one that the data did not cause must not look like it.
FAILED, NOT_STARTED = 1, 2
MAX_OPEN_FILES = 16  # each could be a file in memory, which the limit on address space does not count


def run(connection: socket.socket, call_filter: bytes) -> NoReturn:
    status = NOT_STARTED
    try:
        _confine(connection.fileno(), call_filter)
        while True:  # until the caller closes the connection
            name, arguments, [data] = wire.receive_request(connection, wire.MAX_RESULT)
            operation, limits = OPERATIONS[name]
            _limit(limits)
            status = FAILED
            _answer(connection, partial(operation, data, **arguments))
            status = NOT_STARTED
    finally:
        os._exit(status)  # with no traceback, which could quote the mail


def _answer(connection: socket.socket, operation: Callable[[], object]) -> None:
    try:
        result = operation()
    except RenderFailed as failure:
        wire.send(connection, {"failure": failure.code})
    except Unreadable as unreadable:
        wire.send(connection, {"failure": unreadable.reason.name})
    else:
        wire.send(connection, {}, [json.dumps(result).encode()])


def _confine(keep: int, call_filter: bytes) -> None:
    """Closes the listener, the other calls' connections and the journal."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in range(3):
        os.dup2(nowhere, standard)
    os.closerange(3, keep)
    os.closerange(keep + 1, 2**31 - 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_RESULT_BYTES, MAX_RESULT_BYTES))
    resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_OPEN_FILES, MAX_OPEN_FILES))
    _limit(LARGEST)
    confinement.install_filter(call_filter)


def _limit(limits: Limits) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (limits.cpu_seconds, limits.cpu_seconds + 1))
    resource.setrlimit(resource.RLIMIT_AS, (limits.memory_bytes, limits.memory_bytes))
