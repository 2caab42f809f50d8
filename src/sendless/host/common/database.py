"""A small SQLite file with a format version, in which a committed change survives a power cut."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Database:
    path: Path
    format: int
    schema: str
    unusable: Callable[[str], Exception]  # from the path and the cause

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """The only one at a time, so that what it has read is still true when it writes."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as db:
                db.row_factory = sqlite3.Row
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute("PRAGMA secure_delete = ON")
                [found] = db.execute("PRAGMA user_version").fetchone()
                if found == 0:
                    db.executescript(
                        f"BEGIN IMMEDIATE; {self.schema} PRAGMA user_version = {self.format}; COMMIT;"
                    )
                elif found != self.format:
                    raise self.unusable(f"{self.path}: it has format {found}, which needs a newer sendless")
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    yield db
        except sqlite3.Error as error:
            raise self.unusable(f"{self.path}: {error}") from error
