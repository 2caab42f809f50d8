"""The activity log as it is stored, and the check of its hash chain. Standard library only.

An entry is a JSON object that holds its own number and the hash of the entry before it. Its hash is the
SHA-256 of its text. Retention removes entries from the front, and says so in an entry of its own. The table
`newest` names the last entry, because no later entry vouches for that one.
"""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, TypedDict

from sendless.host.common.database import connect, describe

FORMAT = 1
FILE = "activity.sqlite"  # in the gate's state folder
START = "0" * 64
RETENTION = "(retention)"  # the `tool` of a retention entry; no real tool can have this name

Link = tuple[int, str]  # an entry's number and hash
_KEYS = {"previous", "time", "agent", "tool", "mailbox", "decision", "rule", "outcome", "approver", "digest"}
# `json.loads` is much slower, since it looks for an encoding and for spaces at both ends.
_decode: Callable[[str], tuple[dict[str, Any], int]] = json.JSONDecoder().raw_decode


class Head(TypedDict):
    """The newest entry. A saved copy shows later whether any entry up to it was rewritten."""

    seq: int
    hash: str
    time: str


class Report(TypedDict):
    entries: int
    head: Head | None
    problem: str | None  # None if the chain is intact
    since: Literal["found", "expired"] | None  # what became of the earlier head


class Unreadable(Exception):
    pass


class ChainBroken(Exception):
    """Names the first entry at which the check fails."""


def hash_of(entry: str | bytes) -> str:
    return hashlib.sha256(entry.encode() if isinstance(entry, str) else entry).hexdigest()


def link_of(entry: dict[str, Any]) -> Link:
    return entry["seq"], entry["hash"]


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the log read-only. The gate may be writing to it."""
    try:
        with closing(connect(path, FORMAT, read_only=True, timeout=10)) as db:
            yield db
    except sqlite3.Error as error:
        raise Unreadable(describe(path, error)) from error


def check(path: Path, since: Head | None = None, kept_from: str = "") -> Report:
    """Raises Unreadable. The entry `since` may be missing only if it is older than `kept_from`."""
    report, removed = Report(entries=0, head=None, problem=None, since=None), None
    with opened(path) as db:
        try:
            for entry in walk(db):
                seq = entry["seq"]
                removed = seq - 1 if removed is None else removed
                if since and since["seq"] == seq:
                    if since["hash"] != entry["hash"]:
                        raise ChainBroken(
                            f"entry {seq} is not the one in the earlier report: the log was rewritten"
                        )
                    report["since"] = "found"
                report["entries"] += 1
                report["head"] = Head(seq=seq, hash=entry["hash"], time=entry["time"])
            if since and not report["since"]:
                _check_expired(since, removed or 0, kept_from)
                report["since"] = "expired"
        except ChainBroken as broken:
            report["problem"] = str(broken)
    return report


def walk(db: sqlite3.Connection) -> Iterator[dict[str, Any]]:
    """Every entry, with its "hash". None is verified until the walk has ended without ChainBroken."""
    db.execute("BEGIN")  # so that the entries and `newest` are of one moment
    has_newest = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'newest'").fetchone()
    db.text_factory = bytes
    newest = db.execute("SELECT seq, hash FROM newest").fetchone() if has_newest else (0, START.encode())
    if newest is None:
        raise ChainBroken("the record of the last entry is gone: the log was emptied or rewritten")
    before_first, removed, last = None, (0, START), 0
    for entry in walk_after(db, None):
        last = entry["seq"]
        before_first = before_first or (last - 1, entry["previous"])
        if entry["tool"] == RETENTION:
            removed = (entry["ids"].get("through"), entry["digest"])
        if last == newest[0] and entry["hash"].encode() != newest[1]:
            raise ChainBroken(f"entry {last} is not the one that the gate wrote")
        yield entry
    if before_first and before_first != removed:
        raise ChainBroken(
            f"the log begins at entry {before_first[0] + 1}, and retention does not account for that"
        )
    if last < newest[0]:
        raise ChainBroken(f"entry {last + 1} is gone: the log was cut, and had reached entry {newest[0]}")


def walk_after(db: sqlite3.Connection, last: Link | None) -> Iterator[dict[str, Any]]:
    """The entries that follow `last`, each checked against its own hash and the one before."""
    db.text_factory = bytes
    where, values = ("WHERE seq > ?", last[:1]) if last else ("", ())
    for seq, text, stored in db.execute(f"SELECT seq, entry, hash FROM entries {where} ORDER BY seq", values):
        entry = _parse_entry(seq, text, stored)
        if last and (seq - 1, entry["previous"]) != last:
            raise ChainBroken(f"entry {seq} does not follow entry {last[0]}: one was removed or rewritten")
        last = link_of(entry)
        yield entry


def _parse_entry(seq: int, text: object, stored: object) -> dict[str, Any]:
    try:
        if isinstance(text, bytes) and (digest := hash_of(text)).encode() == stored:
            entry, end = _decode(source := text.decode())
            whole = end == len(source) and entry["seq"] == seq and entry.keys() >= _KEYS
            if whole and isinstance(entry["time"], str):
                entry["ids"], entry["hash"] = dict(entry["ids"]), digest
                return entry
    except (ValueError, TypeError, KeyError):
        pass
    raise ChainBroken(f"entry {seq} was altered")


def _check_expired(since: Head, removed: int, kept_from: str) -> None:
    if since["seq"] > removed:
        raise ChainBroken(f"entry {since['seq']} of the earlier report is gone: the log was cut or replaced")
    if since["time"] >= kept_from:
        raise ChainBroken(
            f"entry {since['seq']} of the earlier report was removed before its retention ended"
        )
