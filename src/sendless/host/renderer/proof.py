"""A worker tries what its sandbox must refuse, for `verify`: no other process has its system call filter."""

import errno
import os
import resource
import socket
from collections.abc import Callable


def prove() -> dict[str, bool]:
    """Whether each attempt was refused. None of them changes anything if it works."""
    attempts: dict[str, Callable[[], object]] = {
        "unix_socket": lambda: socket.socket(socket.AF_UNIX).close(),
        "ip_socket": lambda: socket.socket(socket.AF_INET).close(),
        "signal": lambda: os.kill(os.getppid(), 0),
        "limits": lambda: resource.prlimit(os.getppid(), resource.RLIMIT_CPU),
        "fork": lambda: os.fork() or os._exit(0),
    }
    return {name: _is_refused(attempt) for name, attempt in attempts.items()}


def _is_refused(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except OSError as error:
        return error.errno in (errno.EPERM, errno.EAFNOSUPPORT)
    return False
