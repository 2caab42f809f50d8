"""The only code that puts a store in place: once for `apply`, and for `reset-store` and `restore`."""

import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from fcntl import LOCK_EX
from pathlib import Path

from sendless.host.common import hash_chain, journal_copy
from sendless.host.common.remote_call import Problem
from sendless.host.common.stores import Store
from sendless.host.root.apply import rotation_log, system
from sendless.host.root.apply.files import Destination, EnsureDirectory, WriteFile
from sendless.host.root.apply.step import Step
from sendless.host.root.confine import SET_ASIDE

JOURNALS = ("-journal", "-wal", "-shm")


class CreateStore(Step):
    """Create it unless it exists or once did. The marker comes last, so a killed run can be repeated."""

    store: Store
    marker: Destination
    # Whether the last apply's manifest lists these.
    marker_was_managed: bool
    folder_was_managed: bool

    def run(self) -> None:
        store = self.store
        known = self.marker_was_managed or os.path.lexists(self.marker.path) or os.path.lexists(store.path)
        if not known and (not self.folder_was_managed or store.awaits_first_use()):
            _create(store)
        self.marker.write(b"")


class ReplaceStore(WriteFile):
    """For a restore. The store's service must be stopped."""

    store: Store
    keep_old: bool

    def before_rename(self, new: Path) -> None:
        if self.keep_old:
            _set_aside(self.store, SET_ASIDE / str(time.time_ns()))
        for end in JOURNALS:
            Path(f"{self.store.path}{end}").unlink(missing_ok=True)


@dataclass(frozen=True)
class ResetRequest:
    stores: list[Store]
    operator: str


def reset_stores(request: ResetRequest) -> list[str]:
    """Returns where the old files went. The record is written first, so that it misses no reset."""
    moved: list[str] = []
    aside = SET_ASIDE / str(time.time_ns())
    try:
        with system.locked(LOCK_EX):
            for store in request.stores:
                rotation_log.append("reset-store", f"{store.owner}/{store.schema.file}", request.operator)
                EnsureDirectory(Destination(store.folder, store.user, store.user, 0o700)).run()
                moved += _set_aside(store, aside)
                _create(store)
            # A service cannot write to a folder that was made after its sandbox was.
            system.run("systemctl", "try-restart", "--", *{store.unit for store in request.stores})
    except system.FAILURES as error:
        raise Problem(system.describe_error(error)) from None
    return moved


def _set_aside(store: Store, aside: Path) -> list[str]:
    """With its journals, which hold its latest rows. They go first, so none is left for a new store."""
    moved, folder = [], aside / store.path.parent.relative_to("/")
    for path in filter(os.path.lexists, [f"{store.path}{end}" for end in (*JOURNALS, "")]):
        SET_ASIDE.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        moved.append(str(shutil.move(path, folder / Path(path).name)))
    return moved


def _create(store: Store) -> None:
    """SQLite runs in a folder of root's, since the service's user could plant a link in its own."""
    if store.schema.file == hash_chain.FILE:
        journal_copy.record_start(store.owner, (0, hash_chain.START), "created")
    with tempfile.TemporaryDirectory(dir="/run") as scratch:
        store.schema.create(new := Path(scratch, store.schema.file))
        Destination(str(store.path), store.user, store.user, 0o600).write(new.read_bytes())
    system.run("sync", store.folder)  # or a power cut could leave the marker without the store
