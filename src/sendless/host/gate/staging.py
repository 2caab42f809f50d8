"""Files on their way to and from a remote agent. They wait in the gate's own folder, for a limited time."""

import hashlib
import os
import re
import secrets
import time
from pathlib import Path
from typing import BinaryIO

from sendless.host.gate.files import keep, listing
from sendless.host.mail.sanitize import clean_line

UPLOAD_SECONDS = 24 * 3600
LINK_SECONDS = 600
MAX_NAME_BYTES = 255

_HANDLE = re.compile(r"([0-9a-f]{32})/([^/]+)")


class Staging:
    """Each file is named by a digest, so that no path holds the agent's or a sender's words."""

    def __init__(self, state: str) -> None:
        self._uploads, self._links = Path(state, "uploads"), Path(state, "links")

    def stage(self, name: str, data: bytes) -> str:
        """The handle under which the file can be attached. The same file again gets the same one."""
        digest = hashlib.sha256(data).hexdigest()[:32]
        _put(self._uploads / digest, data)
        return f"{digest}/{name}"

    def staged(self, handle: str) -> bytes | None:
        found = _HANDLE.fullmatch(handle)
        if found and (file := _open_fresh(self._uploads / found[1], UPLOAD_SECONDS)):
            with file:
                return file.read()
        return None

    def offer(self, data: bytes) -> str:
        """The secret part of a new link."""
        secret = secrets.token_hex(16)
        _put(self._link(secret), data)
        return secret

    def claim(self, secret: str) -> BinaryIO | None:
        """The link's file, once. Of two who ask together, only the one who unlinks it gets it."""
        path = self._link(secret)
        if file := _open_fresh(path, LINK_SECONDS):
            try:
                path.unlink()
            except FileNotFoundError:
                file.close()
                return None
        return file

    def sweep(self) -> None:
        for folder, seconds in ((self._uploads, UPLOAD_SECONDS), (self._links, LINK_SECONDS)):
            for path, status in listing(folder):
                if _expired(status, seconds):
                    path.unlink(missing_ok=True)

    def _link(self, secret: str) -> Path:
        return self._links / hashlib.sha256(secret.encode()).hexdigest()


def usable_name(name: str) -> bool:
    plain = name == clean_line(name, MAX_NAME_BYTES) and not re.search(r"[/\\]|\A\.*\Z", name)
    return plain and len(name.encode()) <= MAX_NAME_BYTES


def _put(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    keep(path, data)


def _open_fresh(path: Path, seconds: int) -> BinaryIO | None:
    try:
        return None if _expired(path.stat(), seconds) else path.open("rb")
    except FileNotFoundError:
        return None


def _expired(status: os.stat_result, seconds: int) -> bool:
    # Either way, so that a clock that is set back does not keep a link alive.
    return abs(time.time() - status.st_mtime) > seconds
