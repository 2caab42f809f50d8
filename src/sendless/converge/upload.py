"""The content of files, as the lines that an `UploadStep` reads."""

import base64
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO

from sendless.cache import once

CHUNK = 256 * 1024
_pool = ThreadPoolExecutor()


class Upload:
    """Its files are compressed in the background, while the stages before it run."""

    def __init__(self, contents: Iterable[bytes | Path]) -> None:
        self._contents = [_start_encoding(x) if isinstance(x, Path) else x for x in contents]

    def __call__(self) -> Iterator[str]:
        for content in self._contents:
            yield from content.result() if isinstance(content, Future) else lines(BytesIO(content))


@once
def _start_encoding(path: Path) -> Future[list[str]]:
    return _pool.submit(_file_lines, path)


def _file_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        return list(lines(file, level=0 if path.suffix in (".gz", ".whl") else 1))


def lines(file: IO[bytes], level: int = 1) -> Iterator[str]:
    file.seek(0)
    for chunk in iter(partial(file.read, CHUNK), b""):
        yield base64.b64encode(zlib.compress(chunk, level)).decode()
    yield ""
