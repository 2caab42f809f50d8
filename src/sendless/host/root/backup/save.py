"""Send a host's state to the controller. Each chunk is the name of a file in the backup, a NUL, and data."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from sendless.host.common import database, pause
from sendless.host.common.remote_call import Problem, emit
from sendless.host.common.stores import Store
from sendless.host.root.apply.pause_agent import restore_marker
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.system import CollectionError
from sendless.host.root.backup import records, workspace
from sendless.host.root.backup.store_copy import store_copy
from sendless.host.root.backup.workspace import SCRATCH, Home

CHUNK = 256 * 1024
TIMEOUT_SECONDS = 6 * 3600  # for an agent's stores to reach the controller


@dataclass(frozen=True)
class AgentFiles:
    name: str
    stores: dict[str, Store]  # by their names in the backup, with the log last
    workspace: str  # its name in the backup
    home: Home


@dataclass(frozen=True)
class SaveRequest:
    agents: list[AgentFiles]
    send_ledgers: dict[str, Store]
    records: str  # their folder in the backup


@dataclass
class Saved:
    time: float  # from before anything was read
    files: list[str] = field(default_factory=list)  # those that were sent whole
    paused: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def save(request: SaveRequest) -> Saved:
    """The send ledgers follow the approvals, so they have the packet of every send that those name."""
    saved = Saved(time.time())
    for agent in request.agents:
        with _attempt(saved, f"{agent.name} was not saved"):
            if restore_marker(agent.name).exists():
                raise Problem("its restore is not finished. Run `sendless restore` again.")
            saved.files += _save_stores(agent.stores)
    for name, store in request.send_ledgers.items():
        with _attempt(saved, f"the ledger of {store.owner} was not saved"):
            saved.files += _save_stores({name: store})
    saved.paused = [agent.name for agent in request.agents if pause.is_paused(agent.name)]
    for name, path in records.on_this_host().items():
        with _attempt(saved, f"{path} was not saved"), path.open("rb") as file:
            saved.files.append(_send(f"{request.records}/{name}", file))
    for agent in request.agents:
        if agent.stores.keys() <= set(saved.files):
            with (
                _attempt(saved, f"the workspace of {agent.name} was not saved"),
                workspace.packed(agent.home) as (archive, left_out),
            ):
                saved.files.append(_send(agent.workspace, archive))
                saved.notes += (f"{agent.name}: {line}" for line in left_out)
    return saved


@contextmanager
def _attempt(saved: Saved, failure: str) -> Iterator[None]:
    try:
        yield
    except (Problem, CollectionError, OSError) as error:
        saved.problems.append(f"{failure}: {str(error).removesuffix('.')}.")


def _save_stores(stores: dict[str, Store]) -> list[str]:
    [user] = {store.user for store in stores.values()}
    return UserContext.for_login(user).run(partial(_copy_and_send, stores), TIMEOUT_SECONDS)


def _copy_and_send(stores: dict[str, Store]) -> list[str]:
    """All are of one moment: every read begins before any ends. Writers wait only for the small stores."""
    with ExitStack() as stack:
        copies = {name: stack.enter_context(store_copy(SCRATCH)) for name in stores}
        sources = {}
        try:
            for name, store in stores.items():
                sources[name] = stack.enter_context(database.reading(store.path, store.schema))
            for name, store in stores.items():  # noqa: B007  The error below names it.
                sources[name].backup(copies[name].target)
                sources[name].close()
            for name, store in stores.items():
                copies[name].check(store.schema)
        except sqlite3.Error as error:
            raise CollectionError(f"{store.path}: {database.describe(store.path, error)}") from None
        return [_send(name, copy.file) for name, copy in copies.items()]


def _send(name: str, file: IO[bytes]) -> str:
    file.seek(0)
    while True:
        emit(name.encode() + b"\0" + (chunk := file.read(CHUNK)))
        if not chunk:
            return name
