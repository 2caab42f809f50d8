"""The steps of a restore that change a host. The agent is paused from the first until the last."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fcntl import LOCK_EX
from functools import partial
from pathlib import Path

from sendless.host.common import database, hash_chain, journal_copy, pause
from sendless.host.common.remote_call import Problem
from sendless.host.common.stores import Store
from sendless.host.common.timestamps import timestamp
from sendless.host.root.apply import rotation_log, system
from sendless.host.root.apply.files import Destination, EnsureDirectory
from sendless.host.root.apply.pause_agent import PauseRequest, pause_agent, restore_marker
from sendless.host.root.apply.resume_agent import resume_agent
from sendless.host.root.apply.step import UploadStep
from sendless.host.root.apply.stores import ReplaceStore
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.system import CollectionError
from sendless.host.root.backup.records import MergeRecord
from sendless.host.root.backup.state import Contents, contents_of
from sendless.host.root.backup.workspace import PutWorkspace


class MergeSends(UploadStep):
    """Add a backup's rows to a send ledger, which other agents of the host may be using."""

    store: Store

    def receive(self, content: Iterator[bytes]) -> None:
        rows = json.loads(b"".join(content))
        UserContext.for_login(self.store.user).run(partial(self._insert, rows))

    def _insert(self, rows: list[list[object]]) -> None:
        path = self.store.path
        try:
            with closing(database.connect(path, self.store.schema.format, read_only=False)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                for row in rows:
                    db.execute("DELETE FROM sends WHERE key = ? AND state = 'offered'", row[:1])
                    db.execute(f"INSERT OR IGNORE INTO sends VALUES ({', '.join('?' * len(row))})", row)
        except sqlite3.Error as error:
            raise CollectionError(f"{path}: {database.describe(path, error)}") from None


@dataclass(frozen=True)
class InstallRequest:
    """The content of each step follows on stdin, in this order."""

    agent: str
    records: list[MergeRecord]
    sends: list[MergeSends]
    workspace: list[PutWorkspace]
    stores: list[ReplaceStore]  # The ledger is last: it names the backup, and so shows that all is in place.
    head: hash_chain.Link  # of the backup's log
    saved_at: float
    expected: Contents  # what the controller has compared with the backup
    operator: str


def begin(request: PauseRequest) -> None:
    marker = restore_marker(request.agent)
    with _failures_as_problems():
        if not marker.exists():
            os.makedirs(pause.FOLDER, exist_ok=True)
            is_own_pause = not pause.is_paused(request.agent)
            Destination(str(marker), "root", "root", 0o644).write(b"restore\n" * is_own_pause)
    pause_agent(request)


def install(request: InstallRequest) -> list[str]:
    """Returns notes for the operator."""
    agent, stores, notes = request.agent, [step.store for step in request.stores], []
    with _failures_as_problems(), system.locked(LOCK_EX):
        if not pause.is_paused(agent) or contents_of(stores) != request.expected:
            raise Problem(system.BUSY)
        for step in (*request.records, *request.sends, *request.workspace):
            notes += step.run() or []
        notes += _lost_entries(request, stores[0].unit)
        EnsureDirectory(Destination(stores[0].folder, stores[0].user, stores[0].user, 0o700)).run()
        for left_by_a_kill in Path(stores[0].folder).glob(f"{system.STAGED}*"):
            left_by_a_kill.unlink()
        *first, ledger = request.stores
        for step in first:
            step.run()
        system.run("sync", stores[0].folder)
        journal_copy.record_start(agent, request.head, "restored")
        rotation_log.append("restore", agent, request.operator, backup=timestamp(request.saved_at))
        ledger.run()
        system.run("sync", stores[0].folder)
    return notes


@dataclass(frozen=True)
class FinishRequest:
    pause: PauseRequest
    keep_paused: bool


def finish(request: FinishRequest) -> bool:
    """Lift the pause if it is the restore's own. Returns whether the agent is still paused."""
    marker = restore_marker(request.pause.agent)
    with _failures_as_problems():
        if not request.keep_paused and marker.read_bytes():
            resume_agent(request.pause)
        marker.unlink()
    return pause.is_paused(request.pause.agent)


def _lost_entries(request: InstallRequest, unit: str) -> Iterator[str]:
    matches = f"MESSAGE_ID={journal_copy.ENTRY_ID}", f"_SYSTEMD_UNIT={unit}"
    newest = system.run("journalctl", *matches, "--lines=1", "--output=json", "--all", "--quiet")
    entry = json.loads(newest or "{}")
    seq, written = str(entry.get("SENDLESS_SEQ")), int(entry.get("__REALTIME_TIMESTAMP", 0)) / 1e6
    if seq.isdecimal() and int(seq) > request.head[0] and written > request.saved_at:
        yield (
            f"The log ends at entry {request.head[0]}, and the journal goes on to entry {seq}. "
            f"Those between are only there: `journalctl -t {journal_copy.IDENTIFIER}`."
        )


@contextmanager
def _failures_as_problems() -> Iterator[None]:
    try:
        yield
    except (*system.FAILURES, CollectionError) as error:
        raise Problem(system.describe_error(error)) from None
