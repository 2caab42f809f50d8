"""Gmail's limit on the units that a project spends on one mailbox in any minute."""

from collections import defaultdict, deque
from collections.abc import Callable

from sendless.host.common.quota import UNITS_PER_MINUTE
from sendless.lab.google.wire import api_error

_EXCEEDED = "Quota exceeded for quota metric 'Total Query Cost' and limit 'Units per minute per user'."


class Quota:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.limits: dict[str, tuple[int, int]] = {}  # units and the status of a refusal, by account
        self._spent: defaultdict[tuple[str, str], deque[tuple[float, int]]] = defaultdict(deque)

    def charge(self, grant: tuple[str, str], units: int) -> None:
        """`grant` is a project and an account. A request that is refused costs nothing."""
        limit, status = self.limits.get(grant[1], (UNITS_PER_MINUTE, 403))
        now, spent = self._clock(), self._spent[grant]
        while spent and spent[0][0] <= now - 60:
            spent.popleft()
        if sum(each for _, each in spent) + units > limit:
            raise api_error(status, "rateLimitExceeded", _EXCEEDED)
        spent.append((now, units))
