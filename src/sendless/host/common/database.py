"""How every SQLite file on a host is opened: with a format version, and durable commits."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path


def check_format(db: sqlite3.Connection, supported: int) -> int:
    """Returns the file's format, which is 0 until it has tables."""
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found not in (0, supported):
        raise sqlite3.DatabaseError(f"it has format {found}, which needs a newer sendless")
    return found


@dataclass(frozen=True)
class Database:
    path: Path
    format: int
    schema: str
    error: Callable[[Path, object], Exception]  # makes the exception to raise, from the path and the cause
    timeout: float = 30  # seconds to wait for another connection's lock
    wal: bool = False  # makes commits cheaper, but the file cannot even be read on a full disk

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as db, write_transaction(db):
            yield db

    def select(self, query: str, values: Sequence[object]) -> list[sqlite3.Row]:
        with self._connection() as db:
            return db.execute(query, values).fetchall()

    def connect(self) -> sqlite3.Connection:
        """For a caller that keeps the connection. It must handle sqlite3.Error and do its own locking."""
        db = sqlite3.connect(self.path, timeout=self.timeout, isolation_level=None, check_same_thread=False)
        try:
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("PRAGMA secure_delete = ON")
            if not check_format(db, self.format):
                if self.wal:
                    db.execute("PRAGMA journal_mode = WAL")
                db.executescript(
                    f"BEGIN IMMEDIATE; {self.schema} PRAGMA user_version = {self.format}; COMMIT;"
                )
        except sqlite3.Error:
            db.close()
            raise
        return db

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self.connect()) as db:
                yield db
        except sqlite3.Error as error:
            raise self.error(self.path, error) from error


@contextmanager
def write_transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Takes the write lock at the start, so that nothing changes between a read and a write."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield
