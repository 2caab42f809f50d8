"""File locks with a timeout, which `flock` itself lacks."""

import fcntl
import time
from typing import IO, Any


def acquire(file: int | IO[Any], timeout: float, mode: int = fcntl.LOCK_EX) -> bool:
    """Returns whether the lock was taken within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
