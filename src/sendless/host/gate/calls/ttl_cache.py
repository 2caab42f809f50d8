"""A cachetools TTLCache for use from several threads, which cachetools leaves to its caller."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import TTLCache

T = TypeVar("T")


class LockedCache(Generic[T]):
    def __init__(self, maxsize: int, ttl: float) -> None:
        self._cache: TTLCache[Hashable, T] = TTLCache(maxsize, ttl)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            return self._cache.get(key)

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._cache[key] = value
        return value
