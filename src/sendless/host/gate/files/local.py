"""The outbox and the downloads folder of an agent on the gate's own host."""

import errno
import hashlib
import os
import shutil
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import regex

from sendless.host.common.refusal import Refusal
from sendless.host.common.wire import MAX_ATTACHED
from sendless.host.mail.sanitize import clean_line

MAX_DOWNLOADED_BYTES = 500 * 2**20
MAX_NAME_BYTES = 255
MAX_DOWNLOADS = 1000
MIN_FREE_BYTES = 200 * 2**20  # left free for the ledger

_MAX_STEM_BYTES = 120
_UNSAFE = regex.compile(r"(?:[^\p{L}\p{M}\p{N}.-]|\p{Default_Ignorable_Code_Point})+")
_EXTENSION = regex.compile(r"\.[a-z0-9]{1,5}\Z", regex.IGNORECASE | regex.ASCII)
_write_lock = threading.Lock()


def read_outbox(outbox: str, name: str, limit: int = MAX_ATTACHED) -> bytes:
    """Read a file that the agent itself put in its outbox.

    The gate can read files that the agent cannot, such as the ledger. So every check is made on the open
    descriptor, after which the agent cannot swap the file for another.
    """
    file, agent = _open_in_outbox(outbox, name)
    with file:
        before = os.fstat(file.fileno())
        if not stat.S_ISREG(before.st_mode) or before.st_nlink != 1 or before.st_uid != agent:
            raise _not_a_file(outbox, name)
        if before.st_size > limit:
            raise too_large(name)
        data = file.read(before.st_size + 1)
        after = os.fstat(file.fileno())
    if len(data) != before.st_size or after.st_mtime_ns != before.st_mtime_ns:
        raise Refusal(f'"{clean_line(name)}" changed while it was read. Finish writing it, then try again.')
    return data


def _open_in_outbox(outbox: str, name: str) -> tuple[BinaryIO, int]:
    """Returns the open file and the uid that owns the outbox."""
    name = name.removeprefix(f"{outbox}/")
    if name in ("", ".", "..") or regex.search(r"[/\x00\p{Cs}]", name):
        raise Refusal(f"An attachment is the bare name of a file in {outbox}. Copy the file there first.")
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY  # a FIFO would otherwise block
    try:
        owner = os.stat(outbox).st_uid
        return open(Path(outbox, name), "rb", opener=lambda path, _: os.open(path, flags)), owner
    except PermissionError:
        raise Refusal(
            f'The gate may not read "{clean_line(name)}". Copy the file into {outbox} rather than move it, '
            "so that it gets the folder's group, and run `chmod g+r` on it."
        ) from None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENAMETOOLONG):
            raise Refusal(
                f'There is no "{clean_line(name)}" in {outbox}. Copy the file there first.'
            ) from None
        raise _not_a_file(outbox, name) from None


def too_large(name: str) -> Refusal:
    return Refusal(
        f'"{clean_line(name)}" is too large: a draft can have {MAX_ATTACHED // 10**6} MB of '
        "attachments in all. Attach less, or share the file another way."
    )


def _not_a_file(outbox: str, name: str) -> Refusal:
    return Refusal(
        f'"{clean_line(name)}" is a link, a special file or another user\'s file, and cannot be attached. '
        f"Put a copy of your own in {outbox}."
    )


def is_plain_name(name: str) -> bool:
    """Whether a file name reads back unchanged from a message, and cannot disguise its extension."""
    is_path = regex.search(r"[/\\]|\A\.*\Z", name)
    return name == clean_line(name) and len(name.encode()) <= MAX_NAME_BYTES and not is_path


def safe_name(name: str) -> str:
    """Make a sender's file name safe: not a path, flag or dotfile, and with nothing to quote in a shell."""
    base = regex.split(r"[/\\]", name[-1000:])[-1]
    extension = _extension(base)
    stem = _UNSAFE.sub("_", base.removesuffix(extension)).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    return (stem.strip("._-") or "attachment") + extension


def _extension(name: str) -> str:
    return found[0] if (found := _EXTENSION.search(name)) else ""


def save_download(downloads: str, name: str, data: bytes) -> Path:
    """Names the file by its digest, so that the path holds no sender's text and replaces no other file."""
    path = Path(downloads, hashlib.sha256(data).hexdigest()[:32] + _extension(name).lower())
    write_file(path, data)
    return path


def write_file(path: Path, data: bytes) -> None:
    """Write a file that is named by a digest. If it exists, only update its modification time.

    The agent cannot delete from the folder, so the gate evicts the oldest files to make room.
    """
    partial = path.with_name(".partial")
    with _write_lock:
        try:
            if not path.exists():
                _evict_oldest(path.parent, len(data))
                with open(partial, "wb") as file:
                    os.fchmod(file.fileno(), 0o640)
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                partial.rename(path)
            now = time.time_ns()
            os.utime(path, ns=(now, now))
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            raise Refusal(
                f"The attachment could not be saved in {path.parent}: {error.strerror}. Tell the operator."
            ) from None


def _evict_oldest(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free - size < MIN_FREE_BYTES:
        raise OSError(errno.ENOSPC, "the disk is nearly full")
    total = size
    newest_first = sorted(list_files(folder), key=lambda entry: entry[1].st_mtime_ns, reverse=True)
    for count, (path, status) in enumerate(newest_first, start=2):
        total += status.st_size
        if total > MAX_DOWNLOADED_BYTES or count > MAX_DOWNLOADS:
            path.unlink(missing_ok=True)


def list_files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Skips a file that is deleted meanwhile, which happens when its link is used."""
    for path in folder.glob("*"):
        with suppress(FileNotFoundError):
            yield path, path.lstat()
