"""Keep a self-check's result: as the latest, in the history, and as metrics for node_exporter."""

import os
from datetime import datetime
from pathlib import Path

from sendless.host.common import self_checks
from sendless.host.common.remote_call import to_json
from sendless.host.common.self_checks import Result
from sendless.host.common.timestamps import timestamp
from sendless.host.root.apply.system import append_line


def save(result: Result, retention_days: int, folder: Path = self_checks.FOLDER) -> None:
    line = to_json(result).encode()
    _replace(self_checks.latest_path(result.kind, folder), line + b"\n", 0o600)
    _replace(folder / f"{result.kind}.prom", metrics(result).encode(), 0o644)
    append_line(self_checks.history_path(result.time, folder), line)
    oldest = self_checks.history_path(timestamp(_seconds(result) - retention_days * 86400), folder)
    for path in folder.glob(self_checks.HISTORY_GLOB):
        if path < oldest:
            path.unlink(missing_ok=True)


def metrics(result: Result) -> str:
    due = _seconds(result) + self_checks.allowed_gap(result.kind, result.every)
    critical = len({finding.control for finding in result.findings if finding.critical})
    gauges = {
        "passed": (
            "Whether the last self-check made every check and found nothing.",
            result.verdict == "pass",
        ),
        "critical_controls": ("The controls that it found failing critically.", critical),
        "timestamp_seconds": ("When it ended.", _seconds(result)),
        "deadline_seconds": ("By when the next one must have ended.", due),
    }
    return "".join(
        f"# HELP sendless_self_check_{name} {text}\n# TYPE sendless_self_check_{name} gauge\n"
        f'sendless_self_check_{name}{{kind="{result.kind}"}} {value:d}\n'
        for name, (text, value) in gauges.items()
    )


def _seconds(result: Result) -> int:
    return int(datetime.fromisoformat(result.time).timestamp())


def _replace(path: Path, content: bytes, mode: int) -> None:
    staged = path.with_name(f".{path.name}.new")
    with open(staged, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    staged.replace(path)
