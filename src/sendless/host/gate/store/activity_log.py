"""Writes the activity log: one entry for each call, with ids, digests and recipients but no mail text."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from sendless.host.common import hash_chain, journal_copy
from sendless.host.common.database import Database, Schema
from sendless.host.common.refusal import Refusal
from sendless.host.common.timestamps import timestamp
from sendless.host.gate.store.journal_queue import JournalQueue
from sendless.host.policy.model import Effect

Outcome = Literal["done", "asked", "refused", "fault", "interrupted"]

_SQL = """
CREATE TABLE IF NOT EXISTS entries (seq INTEGER PRIMARY KEY, entry TEXT NOT NULL, hash TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS begun (id INTEGER PRIMARY KEY AUTOINCREMENT, entry TEXT NOT NULL);
"""
SCHEMA = Schema(
    hash_chain.FILE,
    hash_chain.FORMAT,
    _SQL,
    risk="`sendless log` shows no earlier call, and `verify --since` fails for an earlier report",
    wal=True,
    emptied="SELECT NOT EXISTS (SELECT 1 FROM entries) AND NOT EXISTS (SELECT 1 FROM newest WHERE seq = 0)",
)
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
    recipients: list[str] | None = None  # of a draft or a send: To, Cc and Bcc


class LogUnwritable(Refusal):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"The gate cannot write its activity log, {path}: {cause}. Until it can, it refuses every call. "
            "Tell the operator. Repeat a write only with the same idempotency_key."
        )


class ActivityLog:
    """Safe across threads and processes. Every method may raise LogUnwritable."""

    def __init__(
        self, folder: Path, agent: str, clock: Callable[[], float] = time.time, journal: str | None = None
    ) -> None:
        self._database = Database(folder, SCHEMA, LogUnwritable, timeout=10)
        self.path, self._agent, self._clock = self._database.path, agent, clock
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._journal = JournalQueue(journal)
        self._uncommitted: list[journal_copy.Fields] = []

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
        """Log the calls that an earlier gate process left unfinished.

        The last entry goes to the journal again, since that process may have died just before sending it.
        """
        with self._transaction() as db:
            for text, digest in db.execute("SELECT entry, hash FROM entries WHERE seq = ?", _newest(db)[:1]):
                if hash_chain.hash_of(text) == digest:
                    self._uncommitted.append(journal_copy.entry_fields(text, digest, is_repeat=True))
            for [text] in db.execute("SELECT entry FROM begun ORDER BY id").fetchall():
                self._append(db, Entry(**json.loads(text)))
            db.execute("DELETE FROM begun")

    def expire(self, days: int) -> None:
        """Waits until the oldest entry is a day overdue, because each removal adds an entry of its own."""
        now = self._clock()
        due, cutoff = (timestamp(now - age * 86400) for age in (days + 1, days))
        while self._expire_batch(due, cutoff):
            due = cutoff

    def check(self, *, again: bool = False) -> None:
        with self._lock:
            self._check(again)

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
        seq, previous = _newest(db)
        stamp = {"seq": seq + 1, "time": timestamp(self._clock()), "agent": self._agent}
        text = json.dumps({**stamp, **vars(entry), "previous": previous}, separators=(",", ":"))
        digest = hash_chain.hash_of(text)
        db.execute("INSERT INTO entries VALUES (?, ?, ?)", [seq + 1, text, digest])
        db.execute("REPLACE INTO newest VALUES (1, ?, ?)", [seq + 1, digest])
        self._uncommitted.append(journal_copy.entry_fields(text, digest))

    @contextmanager
    def _transaction(self, *, flush: bool = True) -> Iterator[sqlite3.Connection]:
        with self._lock, self._database.errors():
            self._uncommitted = []
            try:
                db = self._connection()
                db.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                with self._database.writing(db):
                    yield db
            except sqlite3.Error:
                self.close()
                raise
            self._journal.deliver(
                [[*fields, ("SENDLESS_FLUSHED", int(flush))] for fields in self._uncommitted]
            )

    def _connection(self) -> sqlite3.Connection:
        self._check(again=False)
        self._db = self._db or self._database.connect()
        return self._db

    def _check(self, again: bool) -> None:
        """Closing copies the write-ahead log into the file, so the file must pass its check first."""
        if not os.path.exists(f"{self.path}-wal"):
            self.close()  # if that log was deleted, this connection alone can still read it
        changed = self._database.changed()
        self._database.check(again=again)
        if changed:
            self.close()  # the file may have been replaced


def _newest(db: sqlite3.Connection) -> hash_chain.Link:
    """What the next entry follows. If the log's end was cut or rewritten, the chain goes on showing that."""
    row = db.execute("SELECT seq, hash FROM entries ORDER BY seq DESC LIMIT 1").fetchone()
    last: hash_chain.Link = (row["seq"], row["hash"]) if row else (0, hash_chain.START)
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'newest'").fetchone():
        db.execute("CREATE TABLE newest (id INTEGER PRIMARY KEY, seq INTEGER NOT NULL, hash TEXT NOT NULL)")
        db.execute("INSERT INTO newest VALUES (1, ?, ?)", last)
    if (row := db.execute("SELECT seq, hash FROM newest").fetchone()) is None:
        return last[0], ""
    return (row["seq"], row["hash"]) if row["seq"] >= last[0] else last  # an older gate does not update it
