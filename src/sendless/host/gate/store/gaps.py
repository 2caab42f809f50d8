"""The ledger's record of each gap: the time between a backup and its restore, of which it knows nothing.

Only a restore creates these tables, so a ledger that was never restored has none.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from sendless.host.common.database import Database

# Counted from the first draft after a restore, so that a long pause does not use it up.
WATCH_SECONDS = 30 * 86400

_SQL = """
CREATE TABLE IF NOT EXISTS gaps (
    id INTEGER PRIMARY KEY, backup TEXT NOT NULL, mailbox TEXT NOT NULL, since REAL NOT NULL,
    until REAL NOT NULL, listed REAL
);
CREATE TABLE IF NOT EXISTS gap_mail (
    gap INTEGER NOT NULL REFERENCES gaps, message_id TEXT NOT NULL, thread_id TEXT NOT NULL, headers TEXT,
    PRIMARY KEY (gap, message_id)
);
"""


class Gap(NamedTuple):
    id: int
    since: float
    listed: float | None  # when Gmail was asked for its mail


class GapMail(NamedTuple):
    message_id: str
    thread_id: str
    headers: str | None  # a digest of its recipients and subject, once they have been fetched


def record_gap(
    db: sqlite3.Connection, backup: str, mailboxes: Iterable[str], since: float, until: float
) -> None:
    """In a copy of the ledger that is about to be restored."""
    db.executescript(_SQL)
    insert = "INSERT INTO gaps (backup, mailbox, since, until) VALUES (?, ?, ?, ?)"
    db.executemany(insert, [[backup, mailbox, since, until] for mailbox in mailboxes])


class Gaps:
    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock

    def watched(self, mailbox: str) -> list[Gap]:
        if not self._database.select("SELECT 1 FROM sqlite_master WHERE name = 'gaps'", []):
            return []
        select = "SELECT id, since, listed FROM gaps WHERE mailbox = ? AND (listed IS NULL OR listed > ?)"
        return [Gap(*row) for row in self._database.select(select, [mailbox, self._clock() - WATCH_SECONDS])]

    def mail(self, gap: Gap) -> list[GapMail]:
        select = "SELECT message_id, thread_id, headers FROM gap_mail WHERE gap = ?"
        return [GapMail(*row) for row in self._database.select(select, [gap.id])]

    def save(self, gap: Gap, mail: Collection[GapMail]) -> None:
        """The first call for a gap must have all of its mail."""
        with self._database.transaction() as db:
            db.executemany("REPLACE INTO gap_mail VALUES (?, ?, ?, ?)", [[gap.id, *each] for each in mail])
            db.execute("UPDATE gaps SET listed = coalesce(listed, ?) WHERE id = ?", [self._clock(), gap.id])
