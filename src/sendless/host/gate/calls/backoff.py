"""How long a call waits before it repeats a read, and what the agent is told when it stops."""

import math
import random
from collections.abc import Callable

from sendless.host.common.wire import Code, LaneError

WAIT_SECONDS = 20  # in all, for one call. OpenClaw waits a minute for a tool.
FINISHING_SECONDS = 10  # once a write has begun, since other agents may be waiting for its lock
_RETRIES = {Code.RATE_LIMITED: 3, Code.FAILED: 1}


class Backoff:
    """The time that one call has left for waiting."""

    def __init__(self, sleep: Callable[[float], object]) -> None:
        self._sleep, self._left, self._finishing = sleep, float(WAIT_SECONDS), False

    def begin_finishing(self) -> None:
        if not self._finishing:
            self._left, self._finishing = FINISHING_SECONDS, True

    def retries(self) -> "Retries":
        return Retries(self)

    def sleep(self, seconds: float) -> bool:
        """Returns False at once if that would be too long."""
        if seconds > self._left:
            return False
        self._left -= seconds
        self._sleep(seconds)
        return True


class Retries:
    """Those of one request. Google asks for delays that double from a second, with jitter."""

    def __init__(self, backoff: Backoff) -> None:
        self._backoff, self._count = backoff, 0

    def may_pass(self, error: LaneError) -> bool:
        return error.retry_after is not None or self._count < _RETRIES.get(error.code, 0)

    def wait(self, error: LaneError) -> bool:
        """Returns whether to try again."""
        if not self.may_pass(error):
            return False
        delay = 2**self._count if error.retry_after is None else error.retry_after
        self._count += error.retry_after is None
        return self._backoff.sleep(delay + random.uniform(0.1, 1))


def advice(error: LaneError) -> str:
    if error.uncertain:
        return ""
    if error.code is Code.RATE_LIMITED:
        return (
            f"Try again in {math.ceil(60 if error.retry_after is None else error.retry_after) or 1} seconds."
        )
    return "Try again shortly." if error.code in (Code.UNAVAILABLE, Code.DEADLINE, Code.FAILED) else ""
