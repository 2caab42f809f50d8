"""How every SQLite store on a host is opened: checked for damage, with a format version and durable commits.

Opening never creates a store. Only root does that, so a store that is lost cannot pass for a new one.
"""

import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_MAX_FORMAT = 100  # a higher number is a damaged header, and no later release


class Damaged(sqlite3.DatabaseError):
    """What the store held is lost, in whole or in part."""


@dataclass(frozen=True)
class Schema:
    file: str
    format: int
    sql: str
    risk: str  # of starting again with an empty store, for the operator
    wal: bool = False  # makes commits cheaper, but the file cannot even be read on a full disk
    emptied: str = ""  # a query that is true if the rows were deleted

    def create(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as db:
            db.executescript(f"BEGIN; {self.sql} PRAGMA user_version = {self.format}; COMMIT;")
            if self.wal:
                db.execute("PRAGMA journal_mode = WAL")


def is_damage(error: Exception) -> bool:
    """As opposed to a lock, a full disk, a wrong owner or a newer format, all of which lose nothing."""
    return isinstance(error, Damaged) or (getattr(error, "sqlite_errorcode", 0) & 0xFF) in _DAMAGE_CODES


def recovery(path: Path) -> str:
    """A store's folder is named after its agent or mailbox."""
    return f"Put back a copy, or start an empty one with `sendless reset-store {path.parent.name}`"


def describe(path: Path, error: Exception) -> str:
    return f"{error}. {recovery(path)}" if is_damage(error) else str(error)


def connect(path: Path, supported: int, *, read_only: bool, timeout: float = 30) -> sqlite3.Connection:
    """Raises sqlite3.Error."""
    require_content(path)
    uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rw'}"
    db = sqlite3.connect(uri, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False)
    try:
        require_format(db, supported)
    except sqlite3.Error:
        db.close()
        raise
    return db


def require_format(db: sqlite3.Connection, supported: int) -> None:
    found = db.execute("PRAGMA user_version").fetchone()[0]
    if supported < found <= _MAX_FORMAT:
        raise sqlite3.DatabaseError(f"it has format {found}, which needs a newer sendless")
    if found != supported:
        raise Damaged("it is not a store of sendless")


def require_content(path: Path) -> None:
    """SQLite takes an empty file for a new database, and deletes the journal that lies beside it."""
    try:
        size = path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        raise Damaged("it is missing") from None
    except OSError as error:
        raise sqlite3.OperationalError(error.strerror) from None
    if not size:
        raise Damaged("it is empty")


def check_integrity(path: Path, schema: Schema, timeout: float = 30) -> None:
    """Raises sqlite3.Error."""
    require_content(path)
    if not os.access(path, os.R_OK | os.W_OK):
        raise sqlite3.OperationalError("its service cannot write to it. Give it the owner of its folder")
    with _garbled_is_damaged(), reading(path, schema, timeout) as db:
        check_pages(db, schema)


@contextmanager
def _garbled_is_damaged() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote a garbled schema.
        # The queries are fixed, so only the file can make them wrong.
        code = getattr(error, "sqlite_errorcode", None)
        if isinstance(error, UnicodeDecodeError) or code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG):
            raise Damaged("SQLite cannot make sense of it") from None
        raise


@contextmanager
def reading(path: Path, schema: Schema, timeout: float = 30) -> Iterator[sqlite3.Connection]:
    """A read transaction. Unless the store has a write-ahead log, no writer can commit while it lasts."""
    # A writer would copy a write-ahead log into a damaged file, and only a writer can roll a journal back.
    read_only = schema.wal or not os.path.exists(f"{path}-journal")
    with closing(connect(path, schema.format, read_only=read_only, timeout=timeout)) as db:
        db.execute("BEGIN")
        db.execute("PRAGMA schema_version").fetchone()  # The first read takes the lock.
        yield db


def check_pages(db: sqlite3.Connection, schema: Schema) -> None:
    """Raises sqlite3.Error."""
    db.text_factory = bytes
    with _garbled_is_damaged():
        if db.execute("PRAGMA integrity_check(1)").fetchone()[0] != b"ok":
            raise Damaged("it fails SQLite's integrity check")
        present = {name for [name] in db.execute("SELECT name FROM sqlite_master")}
        for kind, name in re.findall(r"(TABLE|INDEX|TRIGGER) IF NOT EXISTS (\w+)", schema.sql):
            if name.encode() not in present:
                raise Damaged(f"its {kind.lower()} {name} is gone")
        if db.execute("PRAGMA foreign_key_check").fetchone():
            raise Damaged("some of its rows are gone")
        with suppress(sqlite3.OperationalError):  # an older store may lack the table that would tell
            if schema.emptied and db.execute(schema.emptied).fetchone()[0]:
                raise Damaged("it was emptied")


@dataclass
class _LastCheck:
    """What this process knows about one file. The lock is held while the process checks or changes it."""

    signature: object = None
    damage: str | None = None
    lock: threading.RLock = field(default_factory=threading.RLock)


_last_checks: dict[Path, _LastCheck] = {}


class Database:
    """A store in use. It is checked in full at first, and whenever another process has changed it."""

    def __init__(
        self, folder: Path, schema: Schema, error: Callable[[Path, object], Exception], timeout: float = 30
    ) -> None:
        """`error` makes the exception to raise, from the path and the cause. `timeout` is for a lock."""
        self.path, self._schema, self._error, self._timeout = folder / schema.file, schema, error, timeout
        self._last = _last_checks.setdefault(self.path, _LastCheck())

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.errors(), self._last.lock, closing(self.connect()) as db, self.writing(db):
            yield db

    def select(self, query: str, values: Sequence[object]) -> list[sqlite3.Row]:
        with self.errors(), closing(self.connect()) as db:
            return db.execute(query, values).fetchall()

    def check(self, *, again: bool = False) -> None:
        """`again` reads the file even if it seems unchanged, since a failing disk leaves no timestamp."""
        if again or self.changed():
            with self.errors(), self._last.lock:
                if again or self.changed():
                    self._check_now()
        if self._last.damage:
            raise self._error(self.path, self._last.damage)

    def changed(self) -> bool:
        return self._signature() != self._last.signature

    def connect(self) -> sqlite3.Connection:
        """For a caller that keeps the connection. It must use `errors` and `writing`, and its own lock."""
        self.check()
        db = connect(self.path, self._schema.format, read_only=False, timeout=self._timeout)
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA synchronous = EXTRA")
        db.execute("PRAGMA secure_delete = ON")
        return db

    @contextmanager
    def writing(self, db: sqlite3.Connection) -> Iterator[None]:
        """Takes the write lock at the start, so that nothing changes between a read and a write."""
        with self._last.lock:
            with db:
                db.execute("BEGIN IMMEDIATE")
                yield
                undisturbed = not self.changed()
            if undisturbed:
                self._last.signature = self._signature()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if is_damage(error):
                self._last.signature = None
            raise self._error(self.path, describe(self.path, error)) from error

    def _check_now(self) -> None:
        signature, damage = self._signature(), None
        try:
            check_integrity(self.path, self._schema, self._timeout)
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
            damage = describe(self.path, error)
        self._last.damage, self._last.signature = damage, signature

    def _signature(self) -> object:
        files = []
        for name in (str(self.path), f"{self.path}-wal"):
            with suppress(OSError):
                if (info := os.stat(name)).st_size:
                    files.append((name, info.st_ino, info.st_size, info.st_ctime_ns))
        return files
