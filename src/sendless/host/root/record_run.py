"""`sendless-record-run RECORD AGENT`: keep the outcome of a routine's run, which systemd forgets at a reboot.

systemd runs it when the run has ended, as root with no capabilities. So the agent cannot write the record.
"""

import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sendless.host.common import pause
from sendless.host.common.remote_call import to_json
from sendless.host.common.routine_runs import FORMAT, Exit, Record
from sendless.host.common.timestamps import timestamp


def main(argv: Sequence[str]) -> int:
    path, agent = Path(argv[0]), argv[1]
    if not pause.is_paused(agent):  # A run that a pause cuts off has not failed.
        save(path, outcome_of(os.environ), time.time())
    return 0


def outcome_of(environment: Mapping[str, str]) -> str:
    """From the variables that systemd gives to ExecStopPost."""
    if environment.get("SERVICE_RESULT") == "timeout":
        return "timeout"
    if environment.get("EXIT_CODE") in ("killed", "dumped"):
        return "interrupted"
    return {str(code.value): code.name.lower() for code in Exit}.get(
        environment.get("EXIT_STATUS", ""), "failed"
    )


def save(path: Path, outcome: str, now: float) -> None:
    """A failure stands until a run succeeds, or the end of the agent's hours would hide it."""
    record = Record(FORMAT, outcome, timestamp(now))
    if outcome == "skipped":
        last = load(path)
        record = last if last and last.is_failure else Record(FORMAT, outcome, last.time if last else None)
    staged = path.with_name(f".{path.name}.new")
    with open(staged, "w") as file:
        print(to_json(record), file=file, flush=True)
        os.fsync(file.fileno())
    staged.replace(path)


def load(path: Path) -> Record | None:
    """None if there has been no run. One that is damaged, or in a newer format, counts as a failure."""
    try:
        with suppress(ValueError, TypeError):
            if (record := Record(**json.loads(path.read_bytes()))).format == FORMAT:
                return record
    except FileNotFoundError:
        return None
    return Record(FORMAT, "unreadable", None)
