"""Writes the activity log: one entry for each call, with ids and digests and no word of any mail."""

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
from sendless.host.common.refusal import Refusal
from sendless.host.common.timestamps import timestamp
from sendless.host.policy.model import Effect

Outcome = Literal["done", "asked", "refused", "fault", "interrupted"]

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (seq INTEGER PRIMARY KEY, entry TEXT NOT NULL, hash TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS begun (id INTEGER PRIMARY KEY AUTOINCREMENT, entry TEXT NOT NULL);
PRAGMA user_version = {hash_chain.FORMAT};
COMMIT;
"""
_REMOVED_AT_ONCE = 5000  # so that no call waits long for retention


@dataclass
class Entry:
    tool: str
    mailbox: str | None = None
    decision: Effect | None = None  # None if it never came before the rules
    rule: str | None = None
    outcome: Outcome = "done"
    ids: dict[str, object] = field(default_factory=dict)
    approver: str | None = None
    digest: str | None = None


class Unwritable(Refusal):
    def __init__(self, cause: object) -> None:
        super().__init__(
            f"The gate cannot write its activity log ({cause}), so it refuses every call. Tell the operator. "
            "Repeat a write only with the same idempotency_key."
        )


class ActivityLog:
    """Safe among threads and processes. Every method may raise Unwritable."""

    def __init__(self, folder: Path, agent: str, clock: Callable[[], float] = time.time) -> None:
        self.path, self._agent, self._clock = folder / hash_chain.FILE, agent, clock
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._inode: int | None = None

    def begin(self, entry: Entry, replacing: int | None = None) -> int:
        """Note a call before it changes anything, so that not even a crash leaves it out of the log."""
        with self._transaction() as db:
            text = json.dumps(vars(replace(entry, outcome="interrupted")))
            return db.execute("REPLACE INTO begun VALUES (?, ?)", [replacing, text]).lastrowid or 0

    def append(self, entry: Entry, *, ends: int | None = None, flush: bool = True) -> None:
        """Without `flush` the entry outlasts a crash of the gate, but may be lost in a power cut."""
        with self._transaction(flush=flush) as db:
            db.execute("DELETE FROM begun WHERE id = ?", [ends])
            self._append(db, entry)

    def recover(self) -> None:
        """Enter the calls that an earlier gate began and never ended."""
        with self._transaction() as db:
            for [text] in db.execute("SELECT entry FROM begun ORDER BY id").fetchall():
                self._append(db, Entry(**json.loads(text)))
            db.execute("DELETE FROM begun")

    def expire(self, days: int) -> None:
        """Looks once a day's worth is due, since each removal costs an entry."""
        now = self._clock()
        due, cutoff = (timestamp(now - age * 86400) for age in (days + 1, days))
        while self._expire_some(due, cutoff):
            due = cutoff

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _expire_some(self, due: str, cutoff: str) -> bool:
        oldest = "SELECT seq, hash, json_extract(entry, '$.time') FROM entries ORDER BY seq LIMIT ?"
        with self._transaction() as db:
            if not any(written < due for _, _, written in db.execute(oldest, [1]).fetchall()):
                return False
            for seq, digest, written in db.execute(oldest, [_REMOVED_AT_ONCE]).fetchall():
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
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    yield db
            except (sqlite3.Error, OSError, hash_chain.Unreadable) as error:
                self.close()
                raise Unwritable(error) from error

    def _connection(self) -> sqlite3.Connection:
        # Entries written to a file that has been deleted or moved away would be seen by nobody.
        if self._db is None or not self.path.exists() or self.path.stat().st_ino != self._inode:
            self.close()
            self._db = sqlite3.connect(self.path, timeout=10, isolation_level=None, check_same_thread=False)
            if not hash_chain.insist_on_format(self._db):
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.executescript(_SCHEMA)
            self._inode = self.path.stat().st_ino
        return self._db


class Flood:
    """Calls past the rate limit cost an agent nothing, so past a point they are counted and not entered."""

    def __init__(self, per_minute: int, clock: Callable[[], float]) -> None:
        self._per_minute, self._clock, self._lock = per_minute, clock, threading.Lock()
        self._minute = self._entered = self._swallowed = 0

    def swallows(self) -> bool:
        with self._lock:
            if (minute := int(self._clock() // 60)) != self._minute:
                self._minute, self._entered = minute, 0
            self._entered += 1
            self._swallowed += self._entered > self._per_minute
            return self._entered > self._per_minute

    def take(self) -> int:
        with self._lock:
            count, self._swallowed = self._swallowed, 0
        return count
