"""The content of files, as the lines that an `UploadStep` reads."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import gevent

CHUNK = 256 * 1024


def encode(contents: Sequence[bytes | Path]) -> Iterator[str]:
    jobs = {content: _start_encoding(content) for content in contents if isinstance(content, Path)}
    for content in contents:
        yield from jobs[content].get() if isinstance(content, Path) else lines(BytesIO(content))


@cache
def _start_encoding(path: Path) -> Any:
    """Once, however many hosts get it. Native threads compress files in parallel, and block no other host."""
    return gevent.spawn(gevent.get_hub().threadpool.apply, _file_lines, [path])


def _file_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        return list(lines(file, level=0 if path.suffix in (".gz", ".whl") else 1))


def lines(file: IO[bytes], level: int = 1) -> Iterator[str]:
    file.seek(0)
    for chunk in iter(partial(file.read, CHUNK), b""):
        yield base64.b64encode(zlib.compress(chunk, level)).decode()
    yield ""
