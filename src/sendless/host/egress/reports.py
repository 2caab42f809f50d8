"""Report refusals to the gate, which keeps the activity log and sends the notices."""

import threading
import time
from collections import Counter

from sendless.host.common import rpc
from sendless.host.common.egress_reports import Reason
from sendless.host.common.serving import log
from sendless.host.common.wire import LaneError

INTERVAL_SECONDS = 10  # Those within it are counted together, so that a flood cannot fill the log.


class Reporter:
    def __init__(self, gate_socket: str) -> None:
        self._gate_socket, self._lock, self._due = gate_socket, threading.Lock(), threading.Event()
        self._counts: Counter[str] = Counter()

    def add(self, reason: Reason) -> None:
        with self._lock:
            self._counts[reason] += 1
            self._due.set()

    def report_forever(self) -> None:
        while self._due.wait():
            self.report()
            time.sleep(INTERVAL_SECONDS)

    def report(self) -> None:
        """What the gate does not take is kept for the next try."""
        with self._lock:
            counts, self._counts = self._counts, Counter()
            self._due.clear()
        if not counts:
            return
        summary = ", ".join(f"{count} for {reason}" for reason, count in counts.items())
        try:
            rpc.call(self._gate_socket, "refusals", counts, timeout=20)
            log(f"refused {summary}")
        except LaneError as error:
            log(f"refused {summary}, and could not tell the gate yet: {error}")
            with self._lock:
                self._counts.update(counts)
                self._due.set()
