"""Forks a worker for each connection, and ends one that overstays.

This process never reads from a connection, so no call's data is in the memory that the next worker inherits.
"""

import ctypes
import gc
import os
import select
import signal
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sendless.host.common import systemd, wire
from sendless.host.renderer import worker
from sendless.host.renderer.client import BUSY, DEADLINE_SECONDS, OVER_LIMIT
from sendless.host.renderer.operations import warm_up

MAX_WORKERS_PER_USER = 8  # so that no agent can keep an approver, or another agent, waiting

_PR_SET_DUMPABLE = 4


class Worker(NamedTuple):
    pid: int
    caller: int  # a uid
    connection: socket.socket
    deadline: float


def main(argv: Sequence[str]) -> int:
    # Workers inherit this. They share a user, and could otherwise read each other's memory and open files.
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        raise OSError("The kernel would not make this process non-dumpable.")
    listener = systemd.listening_socket()
    warm_up()
    gc.freeze()  # or each worker's first collection would copy every page
    workers: dict[int, Worker] = {}  # by pidfd
    while True:
        ready, _, _ = select.select([listener.fileno(), *workers], [], [], 1 if workers else None)
        for pidfd, each in list(workers.items()):
            if pidfd in ready:
                os.close(pidfd)
                _reap(workers.pop(pidfd))
            elif time.monotonic() > each.deadline:
                os.kill(each.pid, signal.SIGKILL)
        if listener.fileno() in ready and (started := _start(listener.accept()[0], list(workers.values()))):
            workers[os.pidfd_open(started.pid)] = started


def _start(connection: socket.socket, running: Sequence[Worker]) -> Worker | None:
    caller = systemd.peer_uid(connection)
    if sum(each.caller == caller for each in running) < MAX_WORKERS_PER_USER:
        with suppress(OSError):  # the unit has run out of tasks or memory
            if (pid := os.fork()) == 0:
                worker.run(connection)
            return Worker(pid, caller, connection, time.monotonic() + DEADLINE_SECONDS)
    _fail(connection, BUSY)
    return None


def _reap(ended: Worker) -> None:
    status = os.waitstatus_to_exitcode(os.waitpid(ended.pid, 0)[1])
    if status:  # SIGKILL is the deadline or the unit's memory limit, which other calls count towards
        _fail(ended.connection, BUSY if status == -signal.SIGKILL else OVER_LIMIT)
    ended.connection.close()


def _fail(connection: socket.socket, failure: str) -> None:
    with connection, suppress(OSError):
        connection.setblocking(False)
        wire.send(connection, {"failure": failure})
