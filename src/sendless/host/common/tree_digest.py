"""The digest of a folder tree. Standard library only, since `apply` and the audit run it on hosts."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator


def digest(root: str) -> str:
    """Covers each entry's name, type, mode, content or link target, and whether it has `root`'s owner."""
    sha256 = hashlib.sha256()
    for entry in _entries(root, "", os.lstat(root).st_uid):
        sha256.update(json.dumps(entry).encode())
    return sha256.hexdigest()


def _entries(root: str, name: str, owner: int) -> Iterator[tuple[str, bool, str, str]]:
    path = root + name
    status = os.lstat(path)
    mode, content = stat.filemode(status.st_mode), ""
    if stat.S_ISLNK(status.st_mode):
        mode, content = "link", os.readlink(path)  # macOS gives a link a mode, and Linux does not
    elif stat.S_ISREG(status.st_mode):
        with open(path, "rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    yield name, status.st_uid == owner, mode, content
    if stat.S_ISDIR(status.st_mode):
        for child in sorted(os.listdir(path)):
            yield from _entries(root, f"{name}/{child}", owner)
