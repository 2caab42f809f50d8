"""Keep the egress service's refusals in the activity log, and find the recent ones."""

import socket
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sendless.host.common import hash_chain, rpc
from sendless.host.common.egress_reports import LOG_TOOL, REASONS
from sendless.host.common.refusal import Refusal
from sendless.host.common.serving import serve_in_threads
from sendless.host.common.timestamps import timestamp
from sendless.host.common.wire import Code, LaneError
from sendless.host.gate.store.activity_log import ActivityLog, Entry

HOUR, DAY = 3600, 86400
# It reads the log backwards, as far as the first entry that is too old.
_SINCE = """
SELECT seq, entry ->> '$.time', entry ->> '$.rule', entry ->> '$.ids.requests' FROM entries
WHERE entry ->> '$.tool' = :tool AND seq > coalesce(
    (SELECT seq FROM entries WHERE entry ->> '$.time' < :since ORDER BY seq DESC LIMIT 1), 0
) ORDER BY seq
"""


class Logged(NamedTuple):
    seq: int
    time: str
    reason: str
    requests: int


def serve(listener: socket.socket, egress_user: str, log: ActivityLog) -> None:
    def serve_one(connection: socket.socket) -> None:
        rpc.serve_one(connection, [egress_user], lambda _operation, counts, _uid: record(log, counts))

    serve_in_threads(listener, serve_one, 2)


def record(log: ActivityLog, counts: Mapping[str, object]) -> None:
    """The service parses the agent's requests. Even if it is compromised, it can put no text in the log."""
    if not all(
        reason in REASONS and type(count) is int and 0 < count < 2**31 for reason, count in counts.items()
    ):
        raise LaneError(Code.REFUSED, "These are not counts of refusals.")
    try:
        for reason, count in counts.items():
            log.append(
                Entry(LOG_TOOL, decision="deny", rule=reason, outcome="refused", ids={"requests": count})
            )
    except Refusal as refusal:
        raise LaneError(Code.FAILED, str(refusal)) from None


def last_day(state: str, now: float) -> dict[str, int]:
    """The number of refused requests, by reason."""
    counts: Counter[str] = Counter()
    for entry in _since(state, now - DAY):
        counts[entry.reason] += entry.requests
    return dict(counts.most_common())


def first_of_each_hour(state: str, now: float) -> list[Logged]:
    """For each reason, in this hour of the clock and the one before. Each is worth one notice."""
    entries = reversed(_since(state, now // HOUR * HOUR - HOUR))
    return sorted({(entry.time.partition(":")[0], entry.reason): entry for entry in entries}.values())


def _since(state: str, since: float) -> list[Logged]:
    try:
        with hash_chain.opened(Path(state, hash_chain.FILE)) as db:
            return [Logged(*row) for row in db.execute(_SINCE, {"tool": LOG_TOOL, "since": timestamp(since)})]
    except hash_chain.Unreadable as error:
        raise Refusal(str(error)) from None
