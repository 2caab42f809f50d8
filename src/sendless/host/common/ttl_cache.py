"""A cachetools TTLCache for use from several threads, which cachetools leaves to its caller."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import TTLCache

T = TypeVar("T")


class LockedCache(Generic[T]):
    def __init__(self, maxsize: int, ttl: float, size_of: Callable[[T], int] | None = None) -> None:
        self._cache: TTLCache[Hashable, T] = TTLCache(maxsize, ttl, getsizeof=size_of)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            return self._cache.get(key)

    def pop(self, key: Hashable) -> T | None:
        with self._lock:
            return self._cache.pop(key, None)

    def put(self, key: Hashable, value: T) -> T:
        """A value is not kept if it would push out more than an eighth of the cache."""
        with self._lock:
            if self._cache.getsizeof(value) <= self._cache.maxsize / 8:
                self._cache[key] = value
        return value
