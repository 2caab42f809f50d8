"""Whether each store is whole, for the audit and for `status`. Each is opened as its service's user."""

import sqlite3
from dataclasses import dataclass
from functools import partial

from sendless.host.common import database
from sendless.host.common.stores import Store
from sendless.host.root.audit.basic_facts import StoreCheck
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.system import CollectionError, open_regular_file

TIMEOUT_SECONDS = 600
SQLITE_HEADER = b"SQLite format 3\0"


@dataclass(frozen=True)
class StoresRequest:
    stores: list[Store]
    # The end of an apply reads only a log's header: a log can be long, and SQLite touches its files.
    quick: bool = False


def check_stores(request: StoresRequest) -> dict[str, StoreCheck]:
    """By path."""
    checks = {}
    for store in request.stores:
        try:
            check = UserContext.for_login(store.user).run(partial(_check, store, request), TIMEOUT_SECONDS)
        except CollectionError as error:
            check = StoreCheck(f"{store.path} could not be checked: {error}.", checked=False)
        checks[str(store.path)] = check
    return checks


def _check(store: Store, request: StoresRequest) -> StoreCheck:
    try:
        if request.quick and store.schema.wal:
            _check_header(store)
        elif not store.awaits_first_use():
            database.check_integrity(store.path, store.schema)
    except sqlite3.Error as error:
        damaged = database.is_damage(error)
        state = "is damaged" if damaged else "cannot be used"
        return StoreCheck(f"{store.path} {state}: {database.describe(store.path, error)}.", damaged)
    return StoreCheck(None)


def _check_header(store: Store) -> None:
    database.require_content(store.path)
    with open_regular_file(str(store.path)) as file:
        if file.read(len(SQLITE_HEADER)) != SQLITE_HEADER:
            raise database.Damaged("file is not a database")
