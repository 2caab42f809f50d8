"""Hold an activity log against the journal's copy, which its gate cannot rewrite.

An entry's hash covers all that came before it, so one record that agrees vouches for the log up to there.
"""

import json
import os
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sendless.host.common import hash_chain, journal_copy
from sendless.host.common.timestamps import timestamp
from sendless.host.root.audit import system
from sendless.host.root.audit.facts import JournalCheck
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import AgentScope, Scope
from sendless.host.root.audit.system import CollectionError

T = TypeVar("T")

TIMEOUT_SECONDS = 600
WRITEBACK_SECONDS = 60  # within which the kernel puts on disk an entry that the gate did not flush
DAY = 86400
FIELDS = "SENDLESS_SEQ,SENDLESS_HASH,SENDLESS_FLUSHED,SENDLESS_REPEAT"
RECORDS = ("--output=json", f"--output-fields={FIELDS}")
HASHES = ("--output=cat", "--output-fields=SENDLESS_HASH")  # which journalctl prints three times as fast


class Record(NamedTuple):
    seq: int
    hash: object
    time: float  # by journald's clock, like `boot`
    boot: str
    flushed: bool = True
    is_original: bool = True  # written with its entry, and so of the entry's age


@dataclass(frozen=True)
class Circumstances:
    boot: str  # the present one
    kept_from: float  # retention may have removed the entries before this time
    configured: float  # when the gate's config was last written, and its retention perhaps raised


def collect(scope: Scope) -> dict[str, JournalCheck]:
    return {agent.name: check(agent) for agent in scope.agents}


def check(agent: AgentScope) -> JournalCheck:
    """Root reads the journal, and the gate's user the log."""
    gate, path = UserContext.for_login(agent.gate_user), Path(agent.activity_log)
    # The head comes first, so that every entry up to it has reached the journal.
    if (head := gate.run(partial(_head, path))) is None:
        return JournalCheck(unchecked=f"{path} cannot be read")
    system.run("journalctl", "--sync")
    boot = system.read_text("/proc/sys/kernel/random/boot_id").strip().replace("-", "")
    kept_from = time.time() - agent.log_retention_days * DAY
    circumstances = Circumstances(boot, kept_from, os.stat(agent.gate_config).st_mtime)

    ours = f"SENDLESS_AGENT={agent.name}"
    start = (f"MESSAGE_ID={journal_copy.START_ID}", ours, "_UID=0", "--lines=1")
    starts = system.check_output("journalctl", "--quiet", *RECORDS, *start).splitlines()
    first = [record._replace(is_original=False) for record in parse(starts)]
    # journald may miss the unit of a process that has just ended, and a gate's uid changes with a reinstall.
    entries = (f"MESSAGE_ID={journal_copy.ENTRY_ID}", ours)
    matches = [*entries, f"_SYSTEMD_UNIT={agent.gate_unit}", "+", *entries, f"_UID={gate.uid}"]
    matches += (f"--cursor={json.loads(line)['__CURSOR']}" for line in starts)

    def read(output: Sequence[str], judge: Callable[[sqlite3.Connection, Iterable[bytes]], T]) -> T:
        def as_gate(lines: Iterable[bytes]) -> T:
            with hash_chain.opened(path) as db:
                return judge(db, lines)

        command, env = ["journalctl", "--quiet", *output, *matches], {"PATH": system.SYSTEM_PATH}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as journal:
            result = gate.run(partial(as_gate, journal.stdout or ()), TIMEOUT_SECONDS)
        if journal.returncode and isinstance(result, JournalCheck) and not result.problem:
            raise CollectionError("journalctl could not read the journal")
        return result

    return read(HASHES, lambda db, lines: agreement(db, head, first, lines)) or read(
        RECORDS, lambda db, lines: compare(db, head, chain(first, parse(lines)), circumstances)
    )


def parse(lines: Iterable[str | bytes]) -> Iterator[Record]:
    for line in lines:
        fields: dict[str, Any] = json.loads(line)
        seq = -1  # which no log holds
        with suppress(KeyError, TypeError, ValueError):
            seq = min(int(fields["SENDLESS_SEQ"]), 2**62)
        yield Record(
            max(seq, -1),
            fields.get("SENDLESS_HASH"),
            int(fields["__REALTIME_TIMESTAMP"]) / 1e6,
            fields["_BOOT_ID"],
            fields.get("SENDLESS_FLUSHED") != "0",
            "SENDLESS_REPEAT" not in fields,
        )


def _head(path: Path) -> int | None:
    with suppress(hash_chain.Unreadable), hash_chain.opened(path) as db:
        return int(db.execute("SELECT coalesce(max(seq), 0) FROM entries").fetchone()[0])
    return None


def agreement(
    db: sqlite3.Connection, head: int, start: list[Record], hashes: Iterable[bytes]
) -> JournalCheck | None:
    """The usual case, in which the log has every hash in order. None leaves the verdict to `compare`."""
    rows, row = _rows(db), (0, hash_chain.START)
    result, is_first = JournalCheck(), True
    for digest in chain((x.hash for x in start), (line.decode(errors="replace")[:-1] for line in hashes)):
        while row[1] != digest:
            if (row := next(rows, (-1, "")))[0] < 0:
                return None
        if row[0] != result.through and not is_first:
            result.missing += row[0] - result.through - 1
        result.first, result.through, is_first = row[0] if is_first else result.first, row[0], False
    result.missing += max(0, head - result.through)
    return result


def _rows(db: sqlite3.Connection) -> Iterator[hash_chain.Link]:
    """In batches, so that it sees what the gate adds meanwhile."""
    select, last = "SELECT seq, hash FROM entries WHERE seq > ? ORDER BY seq LIMIT 5000", 0
    while batch := db.execute(select, [last]).fetchall():
        yield from batch
        last = batch[-1][0]


def compare(
    db: sqlite3.Connection, head: int, records: Iterable[Record], known: Circumstances
) -> JournalCheck:
    """`records` are in the journal's order. Each is looked up afresh, since the gate may be writing."""
    result, reached = JournalCheck(), None
    fork: Record | None = None  # the first record of a run that the log does not hold
    removed: Record | None = None  # the youngest of those that retention is said to have taken
    for record in records:
        if fork and record.boot != fork.boot:
            result.warnings.append(_lost(fork))
            fork = None
        stored = db.execute("SELECT hash FROM entries WHERE seq = ?", [record.seq]).fetchone()
        is_removed = not stored and 0 <= record.seq < _oldest(db)
        if fork or not (is_removed or stored == (record.hash,)):
            fork = fork or record
            # A power cut can take the last reads of a boot from the log, and nothing else.
            is_tail = not record.flushed and record.time - fork.time <= WRITEBACK_SECONDS
            if record.boot == known.boot or not is_tail or stored == (record.hash,):
                return JournalCheck(problem=_differs(db, fork))
            continue
        if is_removed and record.is_original:
            removed = record
        if reached is None:
            reached = result.first = record.seq
        result.missing += max(0, record.seq - reached - 1)
        reached = max(reached, record.seq)
    result.warnings += [_lost(fork)] if fork else []
    result.through = reached or 0
    result.missing += max(0, head - result.through)
    if removed and removed.time > known.kept_from + 3600:
        early = f"entry {removed.seq} of {timestamp(removed.time)} was removed before its retention ended"
        if known.configured < removed.time + DAY:
            return JournalCheck(problem=early)
        result.warnings.append(f"{early}, unless log_retention_days has been raised since")
    return result


def _oldest(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(min(seq), 1) FROM entries").fetchone()[0])


def _differs(db: sqlite3.Connection, record: Record) -> str:
    what = f"entry {record.seq} of {timestamp(record.time)}"
    if db.execute("SELECT 1 FROM entries WHERE seq = ?", [record.seq]).fetchone():
        return f"{what} is not the one in the journal: the log was rewritten"
    return f"the journal has {what}, and the log does not: it was cut or replaced"


def _lost(record: Record) -> str:
    when = timestamp(record.time)
    return (
        f"the host went down after {when}, and only the journal has its last reads, from entry {record.seq}"
    )
