"""What root recorded in a period: applies, rotations and pauses, and self-checks."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from sendless.host.common import hash_chain
from sendless.host.common.remote_call import Problem
from sendless.host.common.self_checks import FOLDER, history
from sendless.host.common.timestamps import timestamp
from sendless.host.root.apply import rotation_log
from sendless.host.root.history import self_checks


@dataclass(frozen=True)
class RecordsRequest:
    since: str
    until: str
    gate_states: str  # the folder that has one for each agent


@dataclass(frozen=True)
class Records:
    applies: list[dict[str, Any]]  # the one in force at the start of the period, and those in it
    operations: list[dict[str, Any]]  # up to now, since a later one can have cost entries of the period
    self_checks: self_checks.SelfChecks
    logs: list[str]  # the agents whose logs were written to since the period began, in the site or not


def read_records(request: RecordsRequest) -> Records:
    since, until = request.since, request.until
    try:
        applies = [entry for entry in _read(rotation_log.APPLIES) if entry["time"] <= until]
        earlier = [entry for entry in applies if entry["time"] <= since]
        return Records(
            [*earlier[-1:], *(entry for entry in applies if entry["time"] > since)],
            [entry for entry in _read(rotation_log.FILE) if entry["time"] >= since],
            self_checks.summarize(history(FOLDER), since, until),
            sorted(x.name for x in Path(request.gate_states).glob("*") if _last_write(x) >= since),
        )
    except OSError as error:
        raise Problem(f"its records cannot be read: {error}.") from None


def _last_write(folder: Path) -> str:
    """To the activity log there. Its write-ahead file comes and goes."""
    times = [0.0]
    for name in (hash_chain.FILE, f"{hash_chain.FILE}-wal"):
        with suppress(FileNotFoundError, NotADirectoryError):
            times.append((folder / name).lstat().st_mtime)
    return timestamp(min(max(times), time.time()))  # A gate can give its files any date.


def _read(path: Path) -> list[dict[str, Any]]:
    """With times as the activity log writes them, so that they can be compared as text."""
    entries = rotation_log.read(path)
    return [
        entry | {"time": timestamp(datetime.fromisoformat(entry["time"]).timestamp())} for entry in entries
    ]
