"""Limits on how much a caller may ask for in a minute."""

import threading
import time
from collections.abc import Callable, Hashable
from ipaddress import ip_address, ip_network

from cachetools import LRUCache

MAX_CALLERS = 10_000


class TokenBuckets:
    """A bucket for each key. It holds a minute's worth, and fills evenly."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._size, self._clock, self._lock = per_minute, clock, threading.Lock()
        self._levels: LRUCache[Hashable, tuple[float, float]] = LRUCache(MAX_CALLERS)

    def take(self, key: Hashable, cost: int = 1) -> bool:
        with self._lock:
            now = self._clock()
            level, then = self._levels.get(key, (self._size, now))
            level = min(self._size, level + (now - then) * self._size / 60)
            self._levels[key] = (level - cost if level >= cost else level), now
            return level >= cost


def network_of(address: str) -> str:
    """One machine can have every address of an IPv6 /64."""
    try:
        parsed = ip_address(address.strip().removeprefix("::ffff:"))
    except ValueError:
        return ""
    return str(
        ip_network((int(parsed), 64), strict=False) if parsed.version == 6 and int(parsed) >> 32 else parsed
    )
