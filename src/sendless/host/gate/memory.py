"""The little that a gate keeps from one call to the next. It is bounded, and safe to lose."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memory(Generic[T]):
    def __init__(self, most: int, seconds: float, clock: Callable[[], float]) -> None:
        self._most, self._seconds, self._clock = most, seconds, clock
        self._kept: dict[Hashable, tuple[float, T]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        kept = self._kept.get(key)
        return kept[1] if kept and 0 <= self._clock() - kept[0] < self._seconds else None

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._kept.pop(key, None)
            self._kept[key] = (self._clock(), value)
            if len(self._kept) > self._most:
                del self._kept[next(iter(self._kept))]
        return value
