"""Who can get into the page, and what root recorded of that. The store is opened as the page's user."""

import json
import sqlite3
import time
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from sendless.host.common import database
from sendless.host.common.timestamps import timestamp
from sendless.host.root.audit.facts import Invitation, Passkey, Passkeys
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import PageScope
from sendless.host.root.audit.system import CollectionError

STORE_FORMAT = 1
RECORD = Path("/var/log/sendless/rotations.jsonl")


def collect(scope: PageScope) -> Passkeys:
    """The record is read last, so it has every invitation that was made before the store was read."""
    found = UserContext.for_login(scope.user).run(partial(read_store, Path(scope.store), time.time()))
    for line in RECORD.read_bytes().splitlines() if RECORD.exists() else ():
        with suppress(ValueError, LookupError, TypeError):  # A torn line vouches for nothing.
            if (entry := json.loads(line))["what"] == "invite":
                made = timestamp(datetime.fromisoformat(entry["time"]).timestamp())
                found.recorded.append(Invitation(entry["name"], entry["by"], entry["expires"], made))
            elif entry["what"] == "remove-passkey":
                found.removed.append(entry["passkey"])
    return found


def read_store(path: Path, now: float) -> Passkeys:
    """No key, hash or device's name is read."""
    try:
        with closing(database.connect(path, STORE_FORMAT, read_only=True)) as db:
            db.execute("BEGIN")
            enrolled = db.execute("SELECT id, owner, invited_by, created, used FROM passkeys").fetchall()
            query = "SELECT owner, invited_by, expires FROM invitations WHERE expires > ?"
            invited = db.execute(query, [now]).fetchall()
    except sqlite3.Error as error:
        raise CollectionError(f"{path} cannot be read: {error}") from None
    return Passkeys(
        [Passkey(str(id), str(owner), str(by), *map(timestamp, times)) for id, owner, by, *times in enrolled],
        [Invitation(str(owner), str(by), timestamp(expires)) for owner, by, expires in invited],
        recorded=[],
        removed=[],
    )
