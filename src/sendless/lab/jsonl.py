"""JSON Lines files, through which the stand-ins and the tests share records across processes."""

import json
from pathlib import Path
from typing import Any


def append(path: Path, record: object) -> None:
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")


def read(path: Path) -> list[dict[str, Any]]:
    """Skips a last line that is still being written."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]
