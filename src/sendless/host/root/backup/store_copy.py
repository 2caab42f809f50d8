"""A copy of a store in a temporary file that has no name, so that not even a kill leaves it behind."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import IO

from sendless.host.common import database, hash_chain
from sendless.host.common.database import Schema

_FORMAT_VERSIONS_OFFSET = 18


@dataclass(frozen=True)
class StoreCopy:
    file: IO[bytes]
    target: sqlite3.Connection  # for SQLite's backup API to fill
    db: sqlite3.Connection  # for use once the file is filled and checked

    def set_wal(self, enabled: bool) -> None:
        """In the file's header, since SQLite cannot keep a write-ahead log for a file with no name."""
        self.file.flush()
        os.pwrite(self.file.fileno(), b"\2\2" if enabled else b"\1\1", _FORMAT_VERSIONS_OFFSET)

    def check(self, schema: Schema) -> hash_chain.Link:
        """Returns the newest entry, if it is a log. Raises sqlite3.Error."""
        head = (0, hash_chain.START)
        self.set_wal(False)
        database.require_format(self.db, schema.format)
        database.check_pages(self.db, schema)
        try:
            for entry in hash_chain.walk(self.db) if schema.file == hash_chain.FILE else ():
                head = hash_chain.link_of(entry)
        except hash_chain.ChainBroken as broken:
            raise database.Damaged(str(broken)) from None
        self.db.rollback()
        self.db.text_factory = str
        return head


@contextmanager
def store_copy(folder: str | None = None) -> Iterator[StoreCopy]:
    """SQLite opens a file only by name, so the file loses its name while it is open and still empty."""
    descriptor, name = tempfile.mkstemp(prefix="sendless-", dir=folder)
    with open(descriptor, "r+b") as file, ExitStack() as stack:
        try:
            target, db = (
                stack.enter_context(
                    closing(sqlite3.connect(name, isolation_level=None, check_same_thread=False))
                )
                for _ in range(2)
            )
            for connection in (target, db):
                connection.executescript("PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON;")
        finally:
            os.unlink(name)
        yield StoreCopy(file, target, db)
