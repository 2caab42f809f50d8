"""Write a new backup. It has a hidden name until it is whole and on the disk. No earlier one is touched."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import pyrage

from sendless import __version__
from sendless.errors import BadInput, SendlessError, os_errors
from sendless.host.common import locks
from sendless.host.common.timestamps import timestamp
from sendless.workflows.backup import manifest
from sendless.workflows.backup.keys import Recipient
from sendless.workflows.backup.manifest import Manifest, SavedHost

UNFINISHED = ".sendless-unfinished"
_NEXT_STEP = "Name a folder that you can write to, with room for the backup."


class Writer:
    def __init__(self, out: Path, recipients: Sequence[Recipient]) -> None:
        self._out, self._folder, self._recipients = out, out / UNFINISHED, list(recipients)
        self._time = timestamp(time.time())

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """With recipients, what is written goes through a pipe, so that no plaintext reaches a disk."""
        if not re.fullmatch(manifest.FILE_NAME, name):
            raise SendlessError(f"{name!a:.200}", "a backup cannot hold a file of this name.", "Rename it.")
        with os_errors(self._out, _NEXT_STEP), self._open(self._stored(name)) as file:
            if self._recipients:
                with _encrypting(file, self._recipients) as plain:
                    yield plain
            else:
                yield file

    def finish(self, hosts: dict[str, SavedHost], incomplete: list[str]) -> Path:
        """Whatever `hosts` does not list was cut short, and is deleted."""
        described = Manifest(
            format=manifest.FORMAT,
            id=secrets.token_hex(16),
            time=self._time,
            version=__version__,
            encrypted=bool(self._recipients),
            hosts=hosts,
            incomplete=incomplete,
        )
        names = [self._stored(name) for host in hosts.values() for name in host.files]
        with os_errors(self._out, _NEXT_STEP):
            for path in set(filter(Path.is_file, self._folder.rglob("*"))) - {
                self._folder / x for x in names
            }:
                path.unlink()
            with self._open(manifest.MANIFEST) as file:
                file.write(described.model_dump_json(indent=2).encode() + b"\n")
            with self._open(manifest.SUMS) as file:
                for name in (manifest.MANIFEST, *names):
                    file.write(manifest.sum_line(self._folder, name).encode() + b"\n")
            for path in (*self._folder.rglob("*"), self._folder):
                _sync(path)
            finished = self._folder.rename(self._out / (self._free_name() + "-partial" * bool(incomplete)))
            _sync(self._out)
        return finished

    def _free_name(self) -> str:
        name = re.sub("[-:]", "", self._time)
        while any(self._out.glob(f"{name}*")):
            time.sleep(0.2)
            name = re.sub("[-:]", "", timestamp(time.time()))
        return name

    def _stored(self, name: str) -> str:
        return manifest.stored_name(name, bool(self._recipients))

    def _open(self, name: str) -> IO[bytes]:
        for parent in reversed(Path(name).parents):
            (self._folder / parent).mkdir(mode=0o700, exist_ok=True)
        return open(self._folder / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))


@contextmanager
def new_backup(out: Path, recipients: Sequence[Recipient]) -> Iterator[Writer]:
    """It first deletes what a killed run has left."""
    with ExitStack() as stack:
        with os_errors(out, _NEXT_STEP):
            out.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.callback(os.close, folder := os.open(out, os.O_RDONLY))
            if (out / manifest.SUMS).exists() and (out / manifest.MANIFEST).exists():
                raise BadInput(out, "This folder is itself a backup.", "Name the folder that it is in.")
            if not locks.acquire(folder, 0):
                raise SendlessError(out, "another backup is being written here.", "Let it finish.")
            shutil.rmtree(out / UNFINISHED, ignore_errors=True)
            (out / UNFINISHED).mkdir(mode=0o700)
        stack.callback(shutil.rmtree, out / UNFINISHED, ignore_errors=True)
        yield Writer(out, recipients)


@contextmanager
def _encrypting(file: IO[bytes], recipients: list[Recipient]) -> Iterator[IO[bytes]]:
    """pyrage reads its input until the end, so it gets a thread."""
    reading, writing = os.pipe()

    def encrypt() -> bool:
        with open(reading, "rb", buffering=0) as plain, suppress(pyrage.EncryptError, OSError):
            pyrage.encrypt_io(plain, file, recipients)
            return True
        return False

    pool = ThreadPoolExecutor(1)
    job = pool.submit(encrypt)
    try:
        with open(writing, "wb") as plain:
            yield plain
    finally:
        encrypted = job.result()
        pool.shutdown()
        if not encrypted:
            raise OSError(0, "The encrypted file could not be written")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
