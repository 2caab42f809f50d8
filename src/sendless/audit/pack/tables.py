"""The pack's tables. Each is written whole as CSV and as JSON, and only its latest rows stay in memory."""

import csv
import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sendless.audit.csv_cells import cells
from sendless.audit.pack.manifest import FORMAT
from sendless.host.root.history import activity, self_checks

Row = dict[str, Any]

NOT_RECORDED = "not recorded"
LATEST_ROWS = 15
_ACTIVITY = ("host", "agent", *activity.COLUMNS)
COLUMNS = {
    "gaps": ("host", "agent", "kind", "since", "until", "text"),
    "self_checks": ("host", *self_checks.COLUMNS),
    "applies": ("host", "time", "by", "login", "site_sha256", "kit_version", "builds", "openclaw", "digest"),
    "operations": ("host", "time", "what", "name", "by", "login", "passkey"),
    "approvals": _ACTIVITY,
    "sends": _ACTIVITY,
    "drafts": _ACTIVITY,
    "refusals": ("host", "agent", "rule", "tool", "count"),
}


class Spool:
    """Rows from one source. They wait on disk, because those of a log that fails are left out."""

    def __init__(self, prefix: Path, *first_cells: str) -> None:
        self._prefix, self._first_cells = prefix, list(first_cells)
        self.counts = Counter[str]()
        self.latest: dict[str, list[Row]] = defaultdict(list)

    def path(self, table: str, suffix: str) -> Path:
        return Path(f"{self._prefix}.{table}.{suffix}")

    def receive(self, chunk: bytes) -> None:
        """A batch from a host's `RowSender`."""
        for table, batch in json.loads(chunk).items():
            self.add(table, [self._first_cells + row for row in batch])

    def add(self, table: str, values: Sequence[Iterable[object]]) -> None:
        """For each row, its values in the order of the table's columns."""
        if not values:
            return
        names = COLUMNS[table]
        rows = [dict(zip(names, each, strict=True)) for each in values]
        with self.path(table, "csv").open("a", encoding="utf-8", newline="") as file:
            columns = map(_csv_column, names, zip(*values, strict=True))
            csv.writer(file).writerows(zip(*columns, strict=True))
        with self.path(table, "json").open("a", encoding="utf-8") as file:
            # Within a string a quote is escaped, so this finds only the start of a row.
            lines = json.dumps(rows, check_circular=False)[1:-1].replace(', {"host": ', ',\n{"host": ')
            file.write(f",\n{lines}")
        self.counts[table] += len(rows)
        self.latest[table] = [*self.latest[table], *rows[-LATEST_ROWS:]][-LATEST_ROWS:]


def write(folder: Path, spools: Sequence[Spool]) -> None:
    for table, columns in COLUMNS.items():
        parts = [spool for spool in spools if spool.counts[table]]
        heading = f"{','.join(columns)}\r\n"
        _join(folder / f"{table}.csv", heading, [x.path(table, "csv") for x in parts], "")
        heading = f'{{"format": {FORMAT}, "{table}": ['
        _join(folder / f"{table}.json", heading, [x.path(table, "json") for x in parts], "\n]}\n", skip=1)


def _csv_column(name: str, values: Iterable[object]) -> list[str]:
    return cells([NOT_RECORDED if x is None else x for x in values] if name == "recipients" else values)


def _join(path: Path, start: str, parts: Sequence[Path], end: str, skip: int = 0) -> None:
    """`skip` is the length of the separator that the first row does not need."""
    with path.open("wb") as file:
        file.write(start.encode())
        for number, part in enumerate(parts):
            with part.open("rb") as source:
                source.seek(0 if number else skip)
                shutil.copyfileobj(source, file, 1 << 20)
            part.unlink()
        file.write(end.encode())
