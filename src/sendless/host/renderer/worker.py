"""Serves one call in a process that has just been forked, under limits that it cannot lift again."""

import json
import os
import resource
import socket
from contextlib import suppress
from typing import NoReturn

from sendless.host.common import wire
from sendless.host.renderer.client import MAX_RESULT_BYTES, RenderFailed
from sendless.host.renderer.documents.result import Unreadable
from sendless.host.renderer.operations import LARGEST, OPERATIONS, Limits


def run(connection: socket.socket) -> NoReturn:
    status = 1
    try:
        _confine(connection.fileno())
        with suppress(EOFError):  # the caller has left
            _serve(connection)
        status = 0
    finally:
        os._exit(status)  # with no traceback, which could quote the mail


def _confine(keep: int) -> None:
    """Closes the listener, the other calls' connections and the journal."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in range(3):
        os.dup2(nowhere, standard)
    os.closerange(3, keep)
    os.closerange(keep + 1, 2**31 - 1)
    resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))  # so nothing that it starts can outlive it
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_RESULT_BYTES, MAX_RESULT_BYTES))
    _limit(LARGEST)


def _limit(limits: Limits) -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (limits.cpu_seconds, limits.cpu_seconds + 1))
    resource.setrlimit(resource.RLIMIT_AS, (limits.memory_bytes, limits.memory_bytes))


def _serve(connection: socket.socket) -> None:
    name, arguments, [data] = wire.receive_request(connection, wire.MAX_RESULT)
    operation, limits = OPERATIONS[name]
    _limit(limits)
    try:
        result = operation(data, **arguments)
    except RenderFailed as failure:
        wire.send(connection, {"failure": failure.code})
    except Unreadable as unreadable:
        wire.send(connection, {"failure": unreadable.reason.name})
    else:
        wire.send(connection, {}, [json.dumps(result).encode()])
