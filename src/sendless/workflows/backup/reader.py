"""Find and check what a restore needs of a backup. It contacts no host."""

import json
import shutil
import sqlite3
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import pyrage

from sendless.errors import BadInput, os_errors
from sendless.host.common import hash_chain
from sendless.host.common.database import Schema
from sendless.host.common.stores import Store
from sendless.host.root.backup import records, workspace
from sendless.host.root.backup.store_copy import StoreCopy, store_copy
from sendless.site.layout import Agent, Target
from sendless.workflows.backup import manifest
from sendless.workflows.backup.keys import Identity
from sendless.workflows.backup.manifest import Manifest, SavedHost
from sendless.workflows.backup.save import accounts_of

UNCHANGED = "Nothing was changed. Name an earlier backup, or another copy of this one."


@dataclass(frozen=True)
class AgentBackup:
    """All that a backup has for one agent, checked and decrypted into files that have no name."""

    agent: Agent
    folder: Path
    id: str
    host_name: str
    host: SavedHost
    stores: dict[str, StoreCopy]  # by file
    head: hash_chain.Link
    workspace: IO[bytes] | None
    sends: dict[Store, StoreCopy]
    records: dict[tuple[str, str], IO[bytes]]  # by folder and name


class Backup:
    """Creating it checks the manifest."""

    def __init__(self, folder: Path, identities: Sequence[Identity], stack: ExitStack) -> None:
        self.folder, self._identities, self._stack = folder, list(identities), stack
        self._checked: set[str] = set()
        with self._reading(manifest.SUMS):
            self._sums = (folder / manifest.SUMS).read_bytes().decode().splitlines()
        self._check_digest(manifest.MANIFEST)
        with self._reading(manifest.MANIFEST):
            document = json.loads((folder / manifest.MANIFEST).read_bytes())
            if document["format"] > manifest.FORMAT:
                raise BadInput(folder, f"This backup has format {document['format']}.", "Upgrade sendless.")
            self.manifest = Manifest.model_validate(document)

    def open(self, target: Target, agent: Agent) -> AgentBackup | None:
        """None if the agent is not in it."""
        hosts = self.manifest.hosts
        if (name := next((name for name in hosts if agent.name in hosts[name].agents), None)) is None:
            return None
        host = hosts[name]
        for mailbox, account in accounts_of(agent).items():
            if (then := host.agents[agent.name].accounts.get(mailbox, account)).lower() != account.lower():
                cause = f"In this backup the mailbox {mailbox} is {then!a}, and in the site it is {account}."
                raise BadInput(self.folder, cause, "Check that it is a backup of this site.")
        for file in host.files:
            self._check_digest(manifest.stored_name(file, self.manifest.encrypted))
        stores = {
            x.schema.file: self._store(manifest.agent_file(agent, x.schema.file), x.schema)
            for x in agent.stores
        }
        archive = manifest.agent_file(agent, manifest.WORKSPACE)
        sends = {
            store: self._store(file, store.schema)[0]
            for lane in target.lanes
            for store in lane.stores
            if lane.mailbox in agent.send_lanes
            and (file := manifest.send_ledger_file(name, lane)) in host.files
        }
        # The records are about a host, and stay with it for as long as the site has it.
        inherits = name == target.name or name not in target.site.hosts
        found = {
            (folder, Path(file).name): self._copy(file)
            for folder in (records.FOLDERS if inherits else ())
            for file in host.files
            if str(Path(file).parent) == f"{manifest.records_folder(name)}/{folder}"
        }
        return AgentBackup(
            agent,
            self.folder,
            self.manifest.id,
            name,
            host,
            {file: copy for file, (copy, _) in stores.items()},
            stores[hash_chain.FILE][1],
            self._workspace(archive) if archive in host.files else None,
            sends,
            found,
        )

    def _store(self, name: str, schema: Schema) -> tuple[StoreCopy, hash_chain.Link]:
        with os_errors("TMPDIR", "Name a folder with room for the backup."):
            copy = self._stack.enter_context(store_copy())
        self._copy(name, copy.file)
        with self._reading(name):
            return copy, copy.check(schema)

    def _workspace(self, name: str) -> IO[bytes]:
        file = self._copy(name)
        with self._reading(name), tarfile.open(fileobj=file, mode="r:") as archive:
            list(workspace.members(archive))
        file.seek(0)
        return file

    def _copy(self, name: str, plain: IO[bytes] | None = None) -> IO[bytes]:
        stored = manifest.stored_name(name, self.manifest.encrypted)
        self._check_digest(stored)
        if self.manifest.encrypted and not self._identities:
            raise BadInput(self.folder, "This backup is encrypted.", "Give its private key with --identity.")
        with (
            os_errors("TMPDIR", "Name a folder with room for the backup."),
            (self.folder / stored).open("rb") as file,
        ):
            plain = plain or self._stack.enter_context(TemporaryFile())  # noqa: SIM115
            try:
                if self.manifest.encrypted:
                    pyrage.decrypt_io(file, plain, self._identities)
                else:
                    shutil.copyfileobj(file, plain)
            except (pyrage.DecryptError, OSError) as error:
                step = "Check that --identity is one of its keys, and that TMPDIR has room for it."
                raise BadInput(self.folder / stored, f"This cannot be opened: {error}.", step) from None
            plain.seek(0)
        return plain

    def _check_digest(self, name: str) -> None:
        with self._reading(name):
            if name not in self._checked and manifest.sum_line(self.folder, name) not in self._sums:
                raise ValueError(f"its digest is not the one in {manifest.SUMS}")
        self._checked.add(name)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            with os_errors(self.folder / name, UNCHANGED):
                yield
        except (ValueError, LookupError, TypeError, sqlite3.Error, tarfile.TarError) as error:
            cause = f"This cannot be restored: {str(error).splitlines()[0]}."
            raise BadInput(self.folder / name, cause, UNCHANGED) from None


@contextmanager
def opened(
    path: Path, wanted: Sequence[tuple[Target, Agent]], identities: Sequence[Identity]
) -> Iterator[dict[str, AgentBackup]]:
    """By agent. `path` is a backup, or a folder of them, of which each agent gets the newest that has it."""
    is_backup = any((path / name).exists() for name in (manifest.MANIFEST, manifest.SUMS))
    if not (folders := [path] if is_backup else sorted(path.glob(manifest.NAME_GLOB), reverse=True)):
        raise BadInput(path, "There is no backup here.", "Name a folder that `sendless backup` wrote.")
    found: dict[str, AgentBackup] = {}
    with ExitStack() as stack:
        for folder in folders:
            if missing := [(target, agent) for target, agent in wanted if agent.name not in found]:
                backup = Backup(folder, identities, stack)
                found |= {x.name: saved for target, x in missing if (saved := backup.open(target, x))}
        if not found:
            names = ", ".join(agent.name for _, agent in wanted) or "an agent of these hosts"
            raise BadInput(path, f"No backup here has {names}.", "Check the folder, --site and --limit.")
        yield found
