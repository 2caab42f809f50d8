"""Who may get in: passkeys, invitations and sessions. Of an invitation or a session, only a hash is kept.

Unlike a ledger, this store is made whenever it is missing: an empty one lets nobody in.
"""

import hashlib
import secrets
import sqlite3
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sendless.host.common.database import Database, Schema, recovery
from sendless.host.common.refusal import Refusal

FORMAT = 1
SESSION_SECONDS = 12 * 3600
MAX_SESSIONS = 20  # for each passkey

_SQL = """
CREATE TABLE IF NOT EXISTS passkeys (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, credential BLOB NOT NULL,
    counter INTEGER NOT NULL, invited_by TEXT NOT NULL, created REAL NOT NULL, used REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS invitations (
    hash TEXT PRIMARY KEY, owner TEXT NOT NULL UNIQUE, invited_by TEXT NOT NULL, expires REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS sessions (hash TEXT PRIMARY KEY, passkey TEXT NOT NULL, expires REAL NOT NULL);
"""
SCHEMA = Schema("passkeys.sqlite", FORMAT, _SQL, risk="every owner needs a new invitation")


@dataclass(frozen=True)
class Passkey:
    id: str
    owner: str
    name: str  # the owner's own, for its device
    credential: bytes  # WebAuthn's attested credential data, which has the public key
    counter: int
    invited_by: str
    created: float
    used: float


@dataclass(frozen=True)
class Session:
    hash: str
    owner: str
    passkey: str


def hash_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def passkey_id(credential_id: bytes) -> str:
    return hashlib.sha256(credential_id).hexdigest()[:12]


class Store:
    """Every method may raise Refusal."""

    def __init__(self, folder: str, clock: Callable[[], float] = time.time) -> None:
        self._database, self.clock = Database(Path(folder), SCHEMA, _unusable), clock
        if not self._database.path.exists():
            with TemporaryDirectory(dir=folder) as scratch, suppress(FileExistsError):
                SCHEMA.create(staged := Path(scratch, SCHEMA.file))
                self._database.path.hardlink_to(staged)

    def invite(self, token_hash: str, owner: str, operator: str, seconds: int) -> float:
        """It takes the place of the owner's earlier invitation. Returns when it expires."""
        expires = self.clock() + seconds
        with self._database.transaction() as db:
            db.execute("REPLACE INTO invitations VALUES (?, ?, ?, ?)", [token_hash, owner, operator, expires])
        return expires

    def invited(self, token: str) -> str | None:
        query = "SELECT owner FROM invitations WHERE hash = ? AND expires > ?"
        return next((row[0] for row in self._database.select(query, [hash_of(token), self.clock()])), None)

    def enrol(self, token: str, new_id: str, name: str, credential: bytes, counter: int) -> Passkey | None:
        """Uses the invitation up. Returns None if it is not open, or if the passkey is known already."""
        take = "DELETE FROM invitations WHERE hash = ? AND expires > ? RETURNING owner, invited_by"
        now = self.clock()
        with self._database.transaction() as db:
            known = db.execute("SELECT 1 FROM passkeys WHERE id = ?", [new_id]).fetchone()
            for owner, operator in () if known else db.execute(take, [hash_of(token), now]).fetchall():
                passkey = Passkey(new_id, owner, name, credential, counter, operator, now, now)
                db.execute("INSERT INTO passkeys VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [*vars(passkey).values()])
                return passkey
        return None

    def passkeys(self, owner: str | None = None) -> list[Passkey]:
        query = "SELECT * FROM passkeys WHERE owner = coalesce(?, owner) ORDER BY owner, created"
        return [Passkey(**row) for row in map(dict, self._database.select(query, [owner]))]

    def passkey(self, wanted: str) -> Passkey | None:
        rows = self._database.select("SELECT * FROM passkeys WHERE id = ?", [wanted])
        return Passkey(**dict(rows[0])) if rows else None

    def record_use(self, passkey: Passkey, counter: int) -> bool:
        """False if it has been removed, or its counter has not grown, which is the sign of a copy.

        A passkey that is synced between devices always counts 0.
        """
        update = "UPDATE passkeys SET counter = ?1, used = ?2 WHERE id = ?3 AND (counter < ?1 OR counter = 0)"
        with self._database.transaction() as db:
            return db.execute(update, [counter, self.clock(), passkey.id]).rowcount == 1

    def remove(self, wanted: str) -> None:
        """Its sessions end with it."""
        with self._database.transaction() as db:
            db.execute("DELETE FROM passkeys WHERE id = ?", [wanted])
            self._tidy(db)

    def keep_only(self, owners: Collection[str]) -> None:
        """So that a name that is later given to someone else does not let its first holder back in."""
        with self._database.transaction() as db:
            for table in ("passkeys", "invitations"):
                db.execute(
                    f"DELETE FROM {table} WHERE owner NOT IN ({','.join('?' * len(owners))})", [*owners]
                )
            self._tidy(db)

    def start_session(self, passkey: Passkey) -> str:
        token, expires = secrets.token_urlsafe(32), self.clock() + SESSION_SECONDS
        surplus = "SELECT hash FROM sessions WHERE passkey = ? ORDER BY expires DESC LIMIT -1 OFFSET ?"
        with self._database.transaction() as db:
            db.execute(f"DELETE FROM sessions WHERE hash IN ({surplus})", [passkey.id, MAX_SESSIONS - 1])
            db.execute("INSERT INTO sessions VALUES (?, ?, ?)", [hash_of(token), passkey.id, expires])
            self._tidy(db)
        return token

    def session(self, token: str) -> Session | None:
        joined = "sessions JOIN passkeys ON id = passkey"
        query = f"SELECT hash, owner, id FROM {joined} WHERE hash = ? AND expires > ?"
        return next(
            (Session(*row) for row in self._database.select(query, [hash_of(token), self.clock()])), None
        )

    def end_session(self, session: Session) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM sessions WHERE hash = ?", [session.hash])

    def _tidy(self, db: sqlite3.Connection) -> None:
        ended = "expires <= ? OR passkey NOT IN (SELECT id FROM passkeys)"
        db.execute(f"DELETE FROM sessions WHERE {ended}", [self.clock()])
        db.execute("DELETE FROM invitations WHERE expires <= ?", [self.clock()])


def _unusable(path: Path, cause: object) -> Refusal:
    anew = "Delete the file, restart sendless-page.service and invite the owners again"
    return Refusal(f"The page cannot use {path}: {str(cause).replace(recovery(path), anew)}.")
