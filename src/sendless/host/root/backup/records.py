"""Root's records of rotations, applies and self-checks, each of which is JSON lines with a time."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sendless.host.common import self_checks
from sendless.host.root.apply import rotation_log
from sendless.host.root.apply.files import Destination
from sendless.host.root.apply.step import UploadStep

# By the folder's name in a backup.
FOLDERS = {
    "log": (rotation_log.FOLDER, "[!.]*.jsonl"),
    "self-check": (self_checks.FOLDER, self_checks.HISTORY_GLOB),
}


def on_this_host() -> dict[str, Path]:
    return {
        f"{name}/{path.name}": path
        for name, (folder, pattern) in FOLDERS.items()
        for path in sorted(folder.glob(pattern))
    }


class MergeRecord(UploadStep):
    folder: str  # a key of FOLDERS
    name: str

    def receive(self, content: Iterator[bytes]) -> None:
        saved, path = b"".join(content), FOLDERS[self.folder][0] / self.name
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.touch(mode=0o600)
        with path.open("rb") as old:
            Destination(str(path), "root", "root", path.stat().st_mode & 0o777).write(
                merge(saved, old.read())
            )
            with path.open("ab") as new:
                new.write(old.read())  # A pause takes no lock, so it may have added a line meanwhile.


def merge(*records: bytes) -> bytes:
    """In the order of time. A line that one record has twice, such as two pauses in a second, stays so."""
    seen: Counter[bytes] = Counter()
    timed = []
    for record in records:
        here: Counter[bytes] = Counter()
        time = ""
        for line in filter(None, record.split(b"\n")):
            with suppress(ValueError, LookupError, TypeError):  # A torn line stays after the one before it.
                time = str(json.loads(line)["time"])
            here[line] += 1
            if here[line] > seen[line]:
                timed.append((time, line))
        seen |= here
    return b"".join(line + b"\n" for _, line in sorted(timed, key=lambda each: each[0]))
