"""What a host has of an agent, for a restore to compare with its backup. Changes nothing."""

import os
import pwd
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sendless.host.common import database, pause
from sendless.host.common.remote_call import Problem
from sendless.host.common.stores import Store
from sendless.host.root.apply.pause_agent import restore_marker
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.system import CollectionError

TIMEOUT_SECONDS = 600
# The stores that only grow: a query for the number of each row, and for what tells it from another history's.
HISTORIES = {
    "activity.sqlite": "SELECT seq AS number, hash AS mark FROM entries",
    "ledger.sqlite": "SELECT id AS number, CAST(time AS INTEGER) || digest AS mark FROM events",
}


@dataclass(frozen=True)
class Row:
    number: int
    mark: str


EMPTY = Row(0, "")


@dataclass(frozen=True)
class Contents:
    newest: dict[str, Row]  # by file, of each store that is whole
    restored_from: str | None = None  # the id of the backup that was restored last


@dataclass(frozen=True)
class AgentState:
    installed: bool
    paused: bool
    restoring: bool
    contents: Contents


@dataclass(frozen=True)
class StateRequest:
    stores: dict[str, list[Store]]  # by agent
    unit_folder: str


def agent_states(request: StateRequest) -> dict[str, AgentState]:
    return {
        agent: AgentState(
            installed=os.path.exists(f"{request.unit_folder}/{stores[0].unit}"),
            paused=pause.is_paused(agent),
            restoring=restore_marker(agent).exists(),
            contents=contents_of(stores),
        )
        for agent, stores in request.stores.items()
    }


def contents_of(stores: list[Store]) -> Contents:
    """Stores that `remove` has left to root count as missing, until an apply gives them their owner."""
    with suppress(KeyError, FileNotFoundError):
        if os.stat(stores[0].folder).st_uid == pwd.getpwnam(stores[0].user).pw_uid:
            try:
                return UserContext.for_login(stores[0].user).run(partial(_read, stores), TIMEOUT_SECONDS)
            except CollectionError as error:
                raise Problem(f"{error}. Run `sendless status`.") from None
    return Contents({})


def newest_row(db: sqlite3.Connection, file: str) -> Row:
    row = file in HISTORIES and db.execute(f"{HISTORIES[file]} ORDER BY number DESC LIMIT 1").fetchone()
    return Row(*row) if row else EMPTY


def _read(stores: list[Store]) -> Contents:
    newest, restored_from = {}, None
    for store in stores:
        try:
            database.check_integrity(store.path, store.schema)
            with database.reading(store.path, store.schema) as db:
                newest[store.schema.file] = newest_row(db, store.schema.file)
                if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'gaps'").fetchone():
                    [restored_from] = db.execute("SELECT backup FROM gaps ORDER BY id DESC").fetchone()
        except sqlite3.Error as error:
            if not database.is_damage(error):
                raise CollectionError(f"{store.path} cannot be used: {error}") from None
    return Contents(newest, restored_from)
