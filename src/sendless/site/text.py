"""Read a text file that a person wrote, and replace a file atomically."""

import os
import tempfile
from pathlib import Path

from sendless.errors import BadInput

MAX_BYTES = 1024 * 1024


def read_text(path: Path, if_missing: str) -> str:
    """The file's text, without a byte-order mark. `if_missing` is the next step when there is no file."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise BadInput(path, "There is no such file.", if_missing) from None
    except OSError as error:
        raise BadInput(path, f"{error.strerror}.", "Name a file that you can read.") from None
    if len(data) > MAX_BYTES:
        raise BadInput(path, "This is larger than the limit of 1 MiB.", "Check that it is the right file.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(path, f"Line {line} is not UTF-8 text.", "Save the file as UTF-8.") from None


def write_atomically(path: Path, data: bytes, mode: int) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".sendless-") as staging:
        with Path(staging, path.name).open("wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        os.replace(file.name, path)
