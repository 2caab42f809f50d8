"""The pack's tables. Each is written whole as CSV and as JSON, and only its latest rows stay in memory."""

import csv
import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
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
    "operations": ("host", "time", "what", "name", "by", "login"),
    "approvals": _ACTIVITY,
    "sends": _ACTIVITY,
    "drafts": _ACTIVITY,
    "refusals": ("host", "agent", "rule", "tool", "count"),
}


class Spool:
    """Rows from one source. They wait on disk, because those of a log that fails are left out."""

    def __init__(self, prefix: Path, *first_cells: str) -> None:
        self._prefix, self._first_cells = prefix, first_cells
        self.counts = Counter[str]()
        self.latest: dict[str, list[Row]] = defaultdict(list)

    def path(self, table: str, suffix: str) -> Path:
        return Path(f"{self._prefix}.{table}.{suffix}")

    def receive(self, chunk: bytes) -> None:
        """A batch from a host's `RowSender`."""
        for table, batch in json.loads(chunk).items():
            columns, first = COLUMNS[table], self._first_cells
            self.add(table, [dict(zip(columns, (*first, *row), strict=True)) for row in batch])

    def add(self, table: str, rows: Sequence[Row]) -> None:
        """Each row has the table's columns, in their order."""
        if not rows:
            return
        with self.path(table, "csv").open("a", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(map(_csv_row, rows))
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


def _csv_row(row: Mapping[str, Any]) -> list[str]:
    texts = cells(row.values())
    if row.get("recipients", ()) is None:
        texts[-1] = NOT_RECORDED
    return texts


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
