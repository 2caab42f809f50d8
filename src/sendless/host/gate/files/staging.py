"""A remote agent's uploads and download links. They stay in the gate's state folder until they expire."""

import hashlib
import os
import re
import secrets
import time
from pathlib import Path
from typing import BinaryIO

from sendless.host.gate.files.local import list_files, write_file

UPLOAD_SECONDS = 24 * 3600
LINK_SECONDS = 600

_HANDLE = re.compile(r"([0-9a-f]{32})/([^/]+)")


class Staging:
    """Files are named by digests, so that no path holds text from the agent or a sender."""

    def __init__(self, state: str) -> None:
        self._uploads, self._links = Path(state, "uploads"), Path(state, "links")

    def save_upload(self, name: str, data: bytes) -> str:
        """Returns the handle by which the file can be attached. The same upload gets the same handle."""
        digest = hashlib.sha256(data).hexdigest()[:32]
        _save(self._uploads / digest, data)
        return f"{digest}/{name}"

    def read_upload(self, handle: str) -> bytes | None:
        found = _HANDLE.fullmatch(handle)
        if found and (file := _open_unexpired(self._uploads / found[1], UPLOAD_SECONDS)):
            with file:
                return file.read()
        return None

    def create_link(self, data: bytes) -> str:
        """Returns the secret part of the link's URL."""
        secret = secrets.token_hex(16)
        _save(self._link_path(secret), data)
        return secret

    def redeem_link(self, secret: str) -> BinaryIO | None:
        """Open the link's file and delete it. If requests race, only the one that deletes it gets it."""
        path = self._link_path(secret)
        if file := _open_unexpired(path, LINK_SECONDS):
            try:
                path.unlink()
            except FileNotFoundError:
                file.close()
                return None
        return file

    def delete_expired(self) -> None:
        for folder, seconds in ((self._uploads, UPLOAD_SECONDS), (self._links, LINK_SECONDS)):
            for path, status in list_files(folder):
                if _expired(status, seconds):
                    path.unlink(missing_ok=True)

    def _link_path(self, secret: str) -> Path:
        return self._links / hashlib.sha256(secret.encode()).hexdigest()


def _save(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    write_file(path, data)


def _open_unexpired(path: Path, seconds: int) -> BinaryIO | None:
    try:
        return None if _expired(path.stat(), seconds) else path.open("rb")
    except FileNotFoundError:
        return None


def _expired(status: os.stat_result, seconds: int) -> bool:
    # The absolute value, so that setting the clock back does not extend a link's life.
    return abs(time.time() - status.st_mtime) > seconds
