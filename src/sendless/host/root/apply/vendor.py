"""The gate's libraries: wheels unpacked side by side, with no installer and no compiled cache."""

import base64
import csv
import os
import stat
import zipfile
from pathlib import Path

from sendless.host.root.apply.system import sha256_of


def unpack(wheels: Path, destination: Path) -> None:
    for wheel in wheels.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(destination)


def intact(wheels: Path, vendor: Path) -> bool:
    """Whether `vendor` holds what the wheels list, and nothing else, writable by root alone."""
    try:
        expected = dict(entry for wheel in wheels.glob("*.whl") for entry in _record(wheel))
    except (OSError, ValueError, zipfile.BadZipFile):
        return False
    # Plain strings: for this many files, pathlib costs more than the digests do.
    for path in (f"{top}/{name}" for top, folders, files in os.walk(vendor) for name in (*folders, *files)):
        info, name = os.lstat(path), path.removeprefix(f"{vendor}/")
        if info.st_uid or info.st_mode not in (stat.S_IFDIR | 0o755, stat.S_IFREG | 0o644):
            return False
        if stat.S_ISREG(info.st_mode) and expected.pop(name, None) not in ("", sha256_of(path)):
            return False
    return not expected


def _record(wheel: Path) -> list[tuple[str, str]]:
    """Each file's name and digest. RECORD lists itself with no digest."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.partition("/")[2] == "RECORD")
        rows = csv.reader(archive.read(name).decode().splitlines())
        return [
            (row[0], base64.urlsafe_b64decode(row[1].partition("=")[2] + "==").hex()) for row in rows if row
        ]
