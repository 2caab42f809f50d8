"""Read and write the files that are named in `verify`'s options."""

import json
import os
from pathlib import Path

from sendless.errors import BadInput, os_errors

MAX_BYTES = 64 << 20


def read_json(path: Path, next_step: str) -> object:
    with os_errors(path, next_step), path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadInput(path, "This is larger than the limit of 64 MiB.", next_step)
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise BadInput(path, "This is not JSON, or it has been cut short.", next_step) from None


def check_writable(path: Path, inputs: list[Path]) -> None:
    """Called before the audit, so that its result is not lost at the end."""
    if path.resolve() in (each.resolve() for each in inputs):
        raise BadInput(path, "This file is already named in the same command.", "Choose another name.")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise BadInput(path, "This cannot be written.", "Name a file in a folder that exists and is yours.")


def write(path: Path, text: str) -> None:
    with os_errors(path, "Choose another place for it."):
        path.write_text(text, "utf-8")
