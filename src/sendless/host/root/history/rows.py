"""Send a table's rows to the controller in batches, ahead of the reply."""

import json
from collections import defaultdict

from sendless.host.common import remote_call

BATCH_CHARACTERS = 1 << 17


class RowSender:
    def __init__(self) -> None:
        self._rows: dict[str, list[list[object]]] = defaultdict(list)
        self._size = 0

    def add(self, table: str, row: list[object], size: int) -> None:
        """`size` is about how many characters the row has."""
        self._rows[table].append(row)
        self._size += size
        if self._size > BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        remote_call.emit(json.dumps(self._rows, separators=(",", ":"), check_circular=False).encode())
        self._rows.clear()
        self._size = 0
