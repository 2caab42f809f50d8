"""The record of every write to Gmail, made before the write so that none happens twice.

An attempt is `held` as soon as it is recorded, which means that it may have reached Gmail. Only a certain
failure, a read-back or an operator changes that, so the state is correct after a crash at any point.
"""

import json
import shutil
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sendless.host.common import locks
from sendless.host.common.database import Database, Schema
from sendless.host.common.refusal import Refusal
from sendless.host.common.timestamps import timestamp
from sendless.host.gate.store.gaps import Gaps

FORMAT = 1
MIN_FREE_BYTES = 4 * 1024 * 1024  # so that there is room for the receipt after the write
LOCK_TIMEOUT = 50  # under the minute that OpenClaw waits for a tool
WATCH_SECONDS = 15 * 60  # how long a draft, or a duplicate of it, may take to appear in Gmail

Kind = Literal["create", "update", "change", "proposal", "send"]
State = Literal["held", "done", "unproven", "void"]  # void: certainly not written, so its key is free

_SQL = """
CREATE TABLE IF NOT EXISTS attempts (
    id INTEGER PRIMARY KEY, mailbox TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL,
    request TEXT NOT NULL, digest TEXT NOT NULL, plan TEXT NOT NULL, started REAL NOT NULL,
    changed REAL NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
    accepted TEXT, ruled_out TEXT, receipt TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS one_per_key ON attempts (mailbox, kind, key) WHERE state != 'void';
CREATE INDEX IF NOT EXISTS by_state ON attempts (state);
CREATE INDEX IF NOT EXISTS watched ON attempts (mailbox, state) WHERE ruled_out IS NOT NULL;
CREATE TABLE IF NOT EXISTS drafts (
    mailbox TEXT NOT NULL, draft_id TEXT NOT NULL, attempt INTEGER NOT NULL REFERENCES attempts,
    message_id TEXT, duplicate_of TEXT, PRIMARY KEY (mailbox, draft_id)
);
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, attempt INTEGER NOT NULL REFERENCES attempts,
    event TEXT NOT NULL, digest TEXT NOT NULL, detail TEXT NOT NULL
);
CREATE TRIGGER IF NOT EXISTS events_never_change BEFORE UPDATE ON events
    BEGIN SELECT RAISE(ABORT, 'review events are append-only'); END;
CREATE TRIGGER IF NOT EXISTS events_never_go BEFORE DELETE ON events
    BEGIN SELECT RAISE(ABORT, 'review events are append-only'); END;
"""
SCHEMA = Schema(
    "ledger.sqlite",
    FORMAT,
    _SQL,
    risk="a used idempotency key can write again, held attempts and proposals are forgotten, and the agent "
    "can no longer change its earlier drafts",
)


class LedgerUnusable(Refusal):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"The gate cannot use its ledger, {path}: {cause}. Tell the operator.")


@dataclass(frozen=True)
class Intent:
    mailbox: str
    kind: Kind
    key: str
    request: str  # a digest of the arguments, by which a repeat is recognized
    digest: str  # of the payload
    plan: Mapping[str, Any]  # what is needed to verify the write and build its receipt; never a body

    @property
    def recipients(self) -> list[str]:
        """Of a draft."""
        return [address for field in ("to", "cc", "bcc") for address in self.plan["summary"][field]]


@dataclass(frozen=True)
class Attempt(Intent):
    id: int
    started: float
    changed: float
    state: State
    reason: str
    accepted: str | None  # the id that Gmail answered with, if an answer came
    # Drafts (for an update, versions of the draft) that it did not write. None if none is being looked for.
    ruled_out: frozenset[str] | None
    receipt: Mapping[str, Any]

    def make_receipt(self, now: float, **outcome: object) -> Mapping[str, Any]:
        ids = {"digest": self.digest, "idempotency_key": self.key, "attempt": self.id}
        return {**outcome, **ids, "time": timestamp(now), **self.plan["receipt"]}


@dataclass(frozen=True)
class OwnDraft:
    draft_id: str
    attempt: int  # the last one that wrote it
    message_id: str | None  # as last proved. Gmail gives a draft a new one whenever it is saved.
    duplicate_of: str | None = None


class Ledger:
    def __init__(self, folder: Path, clock: Callable[[], float] = time.time) -> None:
        self.path = folder / SCHEMA.file
        self.clock = clock
        self._database = Database(folder, SCHEMA, LedgerUnusable, timeout=10)
        self.gaps = Gaps(self._database, clock)

    @contextmanager
    def lock(self, mailbox: str) -> Iterator[None]:
        """The mailbox's write lock. It excludes both other threads and the operator's commands."""
        try:
            file = (self.path.parent / f"{mailbox}.lock").open("a")
        except OSError as error:
            raise LedgerUnusable(self.path, error.strerror) from error
        with file:
            if not locks.acquire(file, LOCK_TIMEOUT):
                raise Refusal("Another write to this mailbox is still running. Try again shortly.")
            yield

    def check(self, *, again: bool = False) -> None:
        self._database.check(again=again)

    def begin(self, intent: Intent, ruled_out: Collection[str] | None = None) -> Attempt:
        if shutil.disk_usage(self.path.parent).free < MIN_FREE_BYTES:
            raise Refusal("The host's disk is full, so nothing was written. Tell the operator.")
        with self._database.transaction() as db:
            return self._insert(db, intent, ruled_out)

    def hold(self, intent: Intent, reason: str) -> Attempt:
        """Record an attempt that is not made, and that only an operator can settle."""
        with self._database.transaction() as db:
            return self._update(db, self._insert(db, intent, None), "held", {"reason": reason})

    def record_without_write(self, intent: Intent, event: str, **outcome: object) -> Mapping[str, Any]:
        """Record an attempt that has no side effect as done, and return its receipt."""
        with self._database.transaction() as db:
            attempt = self._insert(db, intent, None)
            receipt = attempt.make_receipt(attempt.started, **outcome)
            return self._update(
                db, attempt, event, {"state": "done", "reason": "", "receipt": receipt}
            ).receipt

    def record(
        self, attempt: Attempt, event: str, drafts: Collection[OwnDraft] = (), **changes: object
    ) -> Attempt:
        """In one transaction, update an attempt's columns, assign drafts to it and append an event."""
        with self._database.transaction() as db:
            db.executemany(
                "REPLACE INTO drafts VALUES (:mailbox, :draft_id, :attempt, :message_id, :duplicate_of)",
                [{"mailbox": attempt.mailbox, **vars(draft)} for draft in drafts],
            )
            return self._update(db, attempt, event, changes)

    def set_ruled_out(self, attempt: Attempt, ids: Collection[str] | None) -> None:
        """None ends the watch for duplicates."""
        with self._database.transaction() as db:
            db.execute("UPDATE attempts SET ruled_out = ? WHERE id = ?", [_json_list(ids), attempt.id])

    def attempt(self, number: int) -> Attempt:
        [found] = self._select("id = ?", number)
        return found

    def find(self, mailbox: str, kind: Kind, key: str) -> Attempt | None:
        found = self._select("mailbox = ? AND kind = ? AND key = ? AND state != 'void'", mailbox, kind, key)
        return next(iter(found), None)

    def held(self, mailbox: str | None = None) -> list[Attempt]:
        return [attempt for attempt in self._select("state = 'held'") if mailbox in (None, attempt.mailbox)]

    def watched(self, mailbox: str) -> list[Attempt]:
        """The recently created drafts, of which a duplicate may still appear."""
        where = "ruled_out IS NOT NULL AND state = 'done' AND kind = 'create' AND mailbox = ?"
        return self._select(where, mailbox)

    def proposals(self) -> list[Attempt]:
        return self._select("kind = 'proposal' AND state = 'done'")

    def last_change(self, mailbox: str, target: Mapping[str, str], action: str) -> Attempt | None:
        where = (
            "mailbox = ? AND kind = 'change' AND state = 'done'"
            " AND json_extract(plan, '$.target') = json(?) AND json_extract(plan, '$.summary.action') = ?"
        )
        return next(reversed(self._select(where, mailbox, json.dumps(target), action)), None)

    def replies_to(self, mailbox: str, message_id: str) -> list[Attempt]:
        """Every attempt that may have drafted a reply to this message, even if the draft is gone."""
        where = (
            "mailbox = ? AND kind = 'create' AND state != 'void'"
            " AND json_extract(plan, '$.origin.source') = ?"
            " AND json_extract(plan, '$.origin.mode') != 'forward'"
        )
        return self._select(where, mailbox, message_id)

    def held_after_restore(self, mailbox: str) -> list[Attempt]:
        """Every attempt that resembled mail of a gap, whatever an operator has made of it since."""
        return self._select("mailbox = ? AND json_extract(plan, '$.summary.resembles') IS NOT NULL", mailbox)

    def drafts(self, mailbox: str) -> dict[str, OwnDraft]:
        select = "SELECT draft_id, attempt, message_id, duplicate_of FROM drafts WHERE mailbox = ?"
        return {row["draft_id"]: OwnDraft(*row) for row in self._database.select(select, [mailbox])}

    def _select(self, where: str, *values: object) -> list[Attempt]:
        rows = self._database.select(f"SELECT * FROM attempts WHERE {where}", values)
        return sorted(map(_from_row, rows), key=lambda attempt: attempt.id)

    def _insert(self, db: sqlite3.Connection, intent: Intent, ruled_out: Collection[str] | None) -> Attempt:
        now = self.clock()
        row = {
            **vars(intent),
            "plan": json.dumps(intent.plan),
            "started": now,
            "changed": now,
            "state": "held",
            "reason": "It is in progress, or the gate stopped during it.",
            "ruled_out": _json_list(ruled_out),
        }
        insert = f"INSERT INTO attempts ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) RETURNING *"
        [attempt] = map(_from_row, db.execute(insert, [*row.values()]))
        self._append_event(db, attempt, "intent", {})
        return attempt

    def _update(
        self, db: sqlite3.Connection, attempt: Attempt, event: str, changes: Mapping[str, object]
    ) -> Attempt:
        row = {name: json.dumps(value) if name == "receipt" else value for name, value in changes.items()}
        row["changed"] = self.clock()
        update = f"UPDATE attempts SET {', '.join(f'{name} = ?' for name in row)} WHERE id = ? RETURNING *"
        [after] = map(_from_row, db.execute(update, [*row.values(), attempt.id]))
        self._append_event(db, attempt, event, changes)
        return after

    def _append_event(
        self, db: sqlite3.Connection, attempt: Attempt, event: str, detail: Mapping[str, object]
    ) -> None:
        db.execute(
            "INSERT INTO events (time, attempt, event, digest, detail) VALUES (?, ?, ?, ?, ?)",
            [self.clock(), attempt.id, event, attempt.digest, json.dumps(detail)],
        )


def _json_list(ids: Collection[str] | None) -> str | None:
    return None if ids is None else json.dumps(sorted(ids))


def _from_row(row: sqlite3.Row) -> Attempt:
    columns = dict(row)
    columns["plan"] = json.loads(row["plan"])
    columns["receipt"] = json.loads(row["receipt"] or "{}")
    columns["ruled_out"] = None if row["ruled_out"] is None else frozenset(json.loads(row["ruled_out"]))
    return Attempt(**columns)
