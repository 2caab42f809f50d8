"""File locks that outlive a killed lane for as long as its gog does, since every gog inherits them."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sendless.host.common.wire import Code, LaneError


def take(descriptor: int, patience: float) -> bool:
    give_up = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() > give_up:
                return False
            time.sleep(0.02)


@contextmanager
def holding(descriptor: int | None, patience: float) -> Iterator[None]:
    """Excludes other processes, and not this one's threads. None stands for no lock."""
    if descriptor is not None and not take(descriptor, patience):
        raise busy()
    try:
        yield
    finally:
        if descriptor is not None:
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def busy() -> LaneError:
    return LaneError(Code.BUSY, "The lane is busy. Try again shortly.")
