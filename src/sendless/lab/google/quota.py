"""Gmail's limit on the units that a project spends on one mailbox in any minute."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from sendless.host.common.quota import UNITS_PER_MINUTE
from sendless.lab.google.wire import api_error

_EXCEEDED = "Quota exceeded for quota metric 'Total Query Cost' and limit 'Units per minute per user'."


class Quota:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.limit, self.status = UNITS_PER_MINUTE, 403
        self._spent: defaultdict[Hashable, deque[tuple[float, int]]] = defaultdict(deque)

    def charge(self, grant: Hashable, units: int) -> None:
        """A request that is refused costs nothing."""
        now, spent = self._clock(), self._spent[grant]
        while spent and spent[0][0] <= now - 60:
            spent.popleft()
        if sum(each for _, each in spent) + units > self.limit:
            raise api_error(self.status, "rateLimitExceeded", _EXCEEDED)
        spent.append((now, units))
