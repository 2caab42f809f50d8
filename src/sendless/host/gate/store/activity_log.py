"""Writes the activity log: one entry for each call, with ids and digests but no mail text."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from sendless.host.common import hash_chain
from sendless.host.common.database import Database, write_transaction
from sendless.host.common.refusal import Refusal
from sendless.host.common.timestamps import timestamp
from sendless.host.policy.model import Effect

Outcome = Literal["done", "asked", "refused", "fault", "interrupted"]

_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (seq INTEGER PRIMARY KEY, entry TEXT NOT NULL, hash TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS begun (id INTEGER PRIMARY KEY AUTOINCREMENT, entry TEXT NOT NULL);
"""
_EXPIRY_BATCH = 5000  # so that no call waits long for retention


@dataclass
class Entry:
    tool: str
    mailbox: str | None = None
    decision: Effect | None = None  # None if no rule was applied
    rule: str | None = None
    outcome: Outcome = "done"
    ids: dict[str, object] = field(default_factory=dict)
    approver: str | None = None
    digest: str | None = None


class LogUnwritable(Refusal):
    def __init__(self, _path: Path, cause: object) -> None:
        super().__init__(
            f"The gate cannot write its activity log ({cause}), so it refuses every call. Tell the operator. "
            "Repeat a write only with the same idempotency_key."
        )


class ActivityLog:
    """Safe across threads and processes. Every method may raise LogUnwritable."""

    def __init__(self, folder: Path, agent: str, clock: Callable[[], float] = time.time) -> None:
        self.path, self._agent, self._clock = folder / hash_chain.FILE, agent, clock
        self._database = Database(self.path, hash_chain.FORMAT, _SCHEMA, LogUnwritable, timeout=10, wal=True)
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._inode: int | None = None

    def begin(self, entry: Entry, replacing: int | None = None) -> int:
        """Save an entry as unfinished before the call changes anything. `recover` logs it after a crash."""
        with self._transaction() as db:
            text = json.dumps(vars(replace(entry, outcome="interrupted")))
            return db.execute("REPLACE INTO begun VALUES (?, ?)", [replacing, text]).lastrowid or 0

    def append(self, entry: Entry, *, ends: int | None = None, flush: bool = True) -> None:
        """`ends` is a row from `begin`. Without `flush`, the entry survives a crash but not a power cut."""
        with self._transaction(flush=flush) as db:
            db.execute("DELETE FROM begun WHERE id = ?", [ends])
            self._append(db, entry)

    def recover(self) -> None:
        """Log the calls that an earlier gate process left unfinished."""
        with self._transaction() as db:
            for [text] in db.execute("SELECT entry FROM begun ORDER BY id").fetchall():
                self._append(db, Entry(**json.loads(text)))
            db.execute("DELETE FROM begun")

    def expire(self, days: int) -> None:
        """Waits until the oldest entry is a day overdue, because each removal adds an entry of its own."""
        now = self._clock()
        due, cutoff = (timestamp(now - age * 86400) for age in (days + 1, days))
        while self._expire_batch(due, cutoff):
            due = cutoff

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _expire_batch(self, due: str, cutoff: str) -> bool:
        oldest = "SELECT seq, hash, json_extract(entry, '$.time') FROM entries ORDER BY seq LIMIT ?"
        with self._transaction() as db:
            if not any(written < due for _, _, written in db.execute(oldest, [1]).fetchall()):
                return False
            for seq, digest, written in db.execute(oldest, [_EXPIRY_BATCH]).fetchall():
                if written >= cutoff:
                    break
                removal = Entry(hash_chain.RETENTION, ids={"through": seq}, digest=digest)
            self._append(db, removal)
            db.execute("DELETE FROM entries WHERE seq <= ?", [removal.ids["through"]])
        return True

    def _append(self, db: sqlite3.Connection, entry: Entry) -> None:
        newest = db.execute("SELECT seq, hash FROM entries ORDER BY seq DESC LIMIT 1").fetchone()
        seq, previous = newest or (0, hash_chain.START)
        stamp = {"seq": seq + 1, "time": timestamp(self._clock()), "agent": self._agent}
        text = json.dumps({**stamp, **vars(entry), "previous": previous}, separators=(",", ":"))
        db.execute("INSERT INTO entries VALUES (?, ?, ?)", [seq + 1, text, hash_chain.hash_of(text)])

    @contextmanager
    def _transaction(self, *, flush: bool = True) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                db = self._connection()
                db.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                with write_transaction(db):
                    yield db
            except (sqlite3.Error, OSError) as error:
                self.close()
                raise LogUnwritable(self.path, error) from error

    def _connection(self) -> sqlite3.Connection:
        # Reopen a file that was deleted or replaced, or new entries would be lost.
        if self._db is None or not self.path.exists() or self.path.stat().st_ino != self._inode:
            self.close()
            self._db = self._database.connect()
            self._inode = self.path.stat().st_ino
        return self._db
