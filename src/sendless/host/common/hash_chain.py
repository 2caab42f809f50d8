"""The activity log as it is stored, and the check of its hash chain. Standard library only.

An entry is a JSON object that holds its own number and the hash of the entry before it. Its hash is the
SHA-256 of its text. Retention removes entries from the front, and says so in an entry of its own.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, TypedDict

from sendless.host.common.database import check_format

FORMAT = 1
FILE = "activity.sqlite"  # in the gate's state folder
START = "0" * 64
RETENTION = "(retention)"  # the `tool` of a retention entry; no real tool can have this name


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


def hash_of(entry: str | bytes) -> str:
    return hashlib.sha256(entry.encode() if isinstance(entry, str) else entry).hexdigest()


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the log read-only. The gate may be writing to it."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=10)) as db:
            check_format(db, FORMAT)
            yield db
    except sqlite3.Error as error:
        raise Unreadable(str(error)) from error


def check(path: Path, since: Head | None = None, kept_from: str = "") -> Report:
    """Raises Unreadable. The entry `since` may be missing only if it is older than `kept_from`."""
    report = Report(entries=0, head=None, problem=None, since=None)
    with opened(path) as db:
        db.text_factory = bytes
        try:
            removed = _verify_rows(
                db.execute("SELECT seq, entry, hash FROM entries ORDER BY seq"), since, report
            )
            if since and not report["since"]:
                _check_expired(since, removed, kept_from)
                report["since"] = "expired"
        except _ChainBroken as broken:
            report["problem"] = str(broken)
    return report


class _ChainBroken(Exception):
    pass


def _verify_rows(rows: sqlite3.Cursor, since: Head | None, report: Report) -> int:
    """Returns how many entries retention has removed."""
    before_first = last = None
    removed = (0, START)
    for seq, text, stored in rows:
        entry, digest = _parse_entry(seq, text, stored)
        if last is None:
            before_first = (seq - 1, entry["previous"])
        elif (seq - 1, entry["previous"]) != last:
            raise _ChainBroken(f"entry {seq} does not follow entry {last[0]}: one was removed or rewritten")
        if entry["tool"] == RETENTION:
            removed = (entry["ids"].get("through"), entry["digest"])
        if since and since["seq"] == seq:
            if since["hash"] != digest:
                raise _ChainBroken(f"entry {seq} is not the one in the earlier report: the log was rewritten")
            report["since"] = "found"
        last = (seq, digest)
        report["entries"] += 1
        report["head"] = Head(seq=seq, hash=digest, time=entry["time"])
    if before_first and before_first != removed:
        raise _ChainBroken(
            f"the log begins at entry {before_first[0] + 1}, and retention does not account for that"
        )
    return removed[0]


def _parse_entry(seq: int, text: object, stored: object) -> tuple[Mapping[str, Any], str]:
    try:
        if isinstance(text, bytes) and (digest := hash_of(text)).encode() == stored:
            entry = json.loads(text)
            if entry["seq"] == seq and {"previous", "time", "tool", "digest"} <= entry.keys():
                return {**entry, "ids": dict(entry["ids"])}, digest
    except (ValueError, TypeError, KeyError):
        pass
    raise _ChainBroken(f"entry {seq} was altered")


def _check_expired(since: Head, removed: int, kept_from: str) -> None:
    if since["seq"] > removed:
        raise _ChainBroken(f"entry {since['seq']} of the earlier report is gone: the log was cut or replaced")
    if since["time"] >= kept_from:
        raise _ChainBroken(
            f"entry {since['seq']} of the earlier report was removed before its retention ended"
        )
