"""Hands the activity log's entries to the journal, in order."""

import errno
import logging
from collections import deque

from sendless.host.common import journal_copy
from sendless.host.common.journal_copy import Fields

MAX_WAITING = 10_000  # Beyond this the oldest are dropped, and `verify` reports the hole.

log = logging.getLogger(__name__)


class JournalQueue:
    """An entry waits while journald is stalled. The log has it already, so its call does not fail."""

    def __init__(self, socket: str | None) -> None:
        self._socket, self._waiting = socket, deque[Fields](maxlen=MAX_WAITING)
        self._stalled = False

    def deliver(self, records: list[Fields]) -> None:
        """The caller holds the log's lock."""
        if self._socket is None:
            return
        self._waiting += records
        while self._waiting:
            try:
                journal_copy.send(self._socket, self._waiting[0], 0 if self._stalled else 1)
            except OSError as error:
                if error.errno != errno.EMSGSIZE:
                    if not self._stalled:
                        log.warning("the journal takes no entry: %s", error)
                    self._stalled = True
                    return
            self._waiting.popleft()
        self._stalled = False
