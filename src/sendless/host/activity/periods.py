"""Finds a period's entries in the activity log. The cost does not grow with the log, or with the period."""

import json
import sqlite3
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

MAX_SCANNED = 10_000  # entries that one answer looks at

# Entries that differ in none of these are described alike, so a count of each group is enough to sum up.
_GROUPS = """
SELECT json_extract(entry, '$.tool', '$.outcome', '$.ids.approved_tool', '$.ids.state', '$.ids.proposed'),
    count(*), json_group_array(seq)
FROM entries WHERE seq >= ? AND seq < ? GROUP BY 1
"""


@dataclass(frozen=True)
class Query:
    start: str  # as the log writes times
    end: str
    limit: int
    before: int | None = None  # an entry's number
    tools: list[str] | None = None
    outcomes: list[str] | None = None


def read(db: sqlite3.Connection, query: Query) -> dict[str, Any]:
    """The newest entries that match, and counts of all that were looked at."""
    db.execute("BEGIN")
    [(oldest, newest)] = db.execute("SELECT (SELECT min(seq) FROM entries), (SELECT max(seq) FROM entries)")
    numbers = range(oldest or 1, (newest or 0) + 1)

    def time_of(seq: int) -> str:
        after = "SELECT entry ->> '$.time' FROM entries WHERE seq >= ? ORDER BY seq LIMIT 1"
        return str(db.execute(after, [seq]).fetchone()[0])

    first, end = (numbers.start + bisect_left(numbers, x, key=time_of) for x in (query.start, query.end))
    high = min(end, query.before or end)
    low = max(first, high - MAX_SCANNED)
    counts, matching = [], []
    for group, count, members in db.execute(_GROUPS, [low, high]):
        tool, outcome, approved_tool, state, proposed = json.loads(group)
        ids = {"approved_tool": approved_tool, "state": state, "proposed": proposed}
        counts.append({"tool": tool, "outcome": outcome, "ids": ids, "count": count})
        done = approved_tool if tool == "redeem_approval" and approved_tool else tool
        if done in (query.tools or [done]) and outcome in (query.outcomes or [outcome]):
            matching += json.loads(members)
    shown = sorted(matching, reverse=True)[: query.limit]
    select = "SELECT entry FROM entries WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq DESC"
    return {
        "entries": [json.loads(text) for [text] in db.execute(select, [json.dumps(shown)])],
        "older": shown[-1] if len(matching) > len(shown) else low if low > first else None,
        "counts": counts,
        "total": end - first,
        "counted": high - low,
        "earlier": time_of(first - 1) if first - 1 in numbers else None,
        "later": time_of(end) if end in numbers else None,
    }
