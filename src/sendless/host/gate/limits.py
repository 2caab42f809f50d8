"""How fast, and how many at once, an agent may call."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sendless.host.common.refusal import Refusal
from sendless.host.policy.model import Limits


class Throttle:
    """Counts over all of an agent's connections. Never makes a caller wait."""

    def __init__(self, limits: Limits, clock: Callable[[], float]) -> None:
        self._limits, self._clock = limits, clock
        self._lock = threading.Lock()
        self._starts: deque[float] = deque(maxlen=limits.calls_per_minute)
        self._running = 0

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._lock:
            now = self._clock()
            if len(self._starts) == self._starts.maxlen and 0 <= (age := now - self._starts[0]) < 60:
                raise Refusal(
                    f"The limit is {self._limits.calls_per_minute} calls a minute. "
                    f"Try again in {math.ceil(60 - age)} seconds."
                )
            if self._running >= self._limits.concurrent_calls:
                raise Refusal(
                    f"The limit is {self._limits.concurrent_calls} calls at once. Wait for one to finish."
                )
            self._starts.append(now)
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
