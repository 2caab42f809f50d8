"""Who rotated, revoked, paused or applied what, and when: one JSON object a line, and never a value."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sendless.host.common.remote_call import Problem
from sendless.host.root.apply.step import Step
from sendless.host.root.apply.system import append_line

FORMAT = 1
FOLDER = Path("/var/log/sendless")
FILE = FOLDER / "rotations.jsonl"
APPLIES = FOLDER / "applies.jsonl"


class LogApply(Step):
    in_force: dict[str, Any]
    operator: str

    def run(self) -> None:
        _append(APPLIES, self.in_force, self.operator)


def append(what: str, name: str, operator: str, **more: str) -> None:
    _append(FILE, {"what": what, "name": name, **more}, operator)


def read(path: Path = FILE) -> list[dict[str, Any]]:
    """A line that is no entry is left out, so that it cannot stop an apply."""
    entries = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError, LookupError, TypeError):
            if (entry := json.loads(line))["format"] > FORMAT:
                raise Problem(f"{path} has entries in a format newer than {FORMAT}. Upgrade sendless.")
            entries.append(entry)
    return entries


def applied_digest(path: Path = APPLIES) -> str:
    """Of what the last recorded apply put in force."""
    return next((str(entry.get("digest")) for entry in reversed(read(path))), "")


def _append(path: Path, fields: Mapping[str, object], operator: str) -> None:
    """`operator` is who the controller says ran the command. `login` is who the host saw."""
    time = datetime.now(UTC).isoformat(timespec="seconds")
    entry = {"format": FORMAT, "time": time, **fields, "by": operator}
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    append_line(path, json.dumps(entry | {"login": os.environ["SUDO_USER"]}).encode())
