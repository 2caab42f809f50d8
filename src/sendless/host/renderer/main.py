"""Forks a worker for each connection, and ends one that overstays.

This process never reads from a connection, so no call's data is in the memory that the next worker inherits.
"""

import gc
import os
import select
import signal
import socket
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from sendless.host.common import systemd, wire
from sendless.host.renderer import confinement, worker
from sendless.host.renderer.client import BUSY, DEADLINE_SECONDS, OVER_LIMIT
from sendless.host.renderer.operations import warm_up

MAX_WORKERS_PER_USER = 8  # so that no agent can keep an approver, or another agent, waiting

# SIGKILL is the deadline or the unit's memory limit, which other calls count towards. SIGTERM is a restart.
_NOT_THE_DATAS_FAULT = (-signal.SIGKILL, -signal.SIGTERM, worker.NOT_STARTED)


class Worker(NamedTuple):
    pid: int
    caller: int  # a uid
    connection: socket.socket
    deadline: float


def main(argv: Sequence[str]) -> int:
    confinement.forbid_inspection()
    listener, call_filter = systemd.listening_socket(), confinement.build_filter()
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
        if listener.fileno() in ready and (
            new := _start(listener.accept()[0], workers.values(), call_filter)
        ):
            workers[os.pidfd_open(new.pid)] = new


def _start(connection: socket.socket, running: Iterable[Worker], call_filter: bytes) -> Worker | None:
    caller = systemd.peer_uid(connection)
    if sum(each.caller == caller for each in running) < MAX_WORKERS_PER_USER:
        with suppress(OSError):  # the unit has run out of tasks or memory
            if (pid := os.fork()) == 0:
                worker.run(connection, call_filter)
            return Worker(pid, caller, connection, time.monotonic() + DEADLINE_SECONDS)
    _fail(connection, BUSY)
    return None


def _reap(ended: Worker) -> None:
    status = os.waitstatus_to_exitcode(os.waitpid(ended.pid, 0)[1])
    _fail(ended.connection, BUSY if status in _NOT_THE_DATAS_FAULT else OVER_LIMIT)  # if anyone still waits


def _fail(connection: socket.socket, failure: str) -> None:
    with connection, suppress(OSError):
        connection.setblocking(False)
        wire.send(connection, {"failure": failure})
