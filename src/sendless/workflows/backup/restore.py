"""`restore`, on one host: pause each agent, apply the site, put the state in place, and lift the pause."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from io import BufferedIOBase, BytesIO
from typing import IO, Literal, cast

from sendless.audit.escaping import printable
from sendless.converge import upload
from sendless.converge.deploy_inputs import DeployInputs
from sendless.errors import SendlessError
from sendless.host.gate.store import approvals, gaps, ledger
from sendless.host.root.apply.files import Destination
from sendless.host.root.apply.pause_agent import PauseRequest, restore_marker
from sendless.host.root.apply.stores import ReplaceStore
from sendless.host.root.apply.system import COMMAND_TIMEOUT
from sendless.host.root.backup import install
from sendless.host.root.backup.records import MergeRecord
from sendless.host.root.backup.state import EMPTY, HISTORIES, AgentState, Contents, Row, newest_row
from sendless.host.root.backup.workspace import PutWorkspace
from sendless.host.root.confine import SET_ASIDE
from sendless.host.send.ledger import rows_to_restore
from sendless.roles import services
from sendless.site import layout
from sendless.site.layout import Target
from sendless.ssh import remote
from sendless.ssh.connection import Connection
from sendless.workflows import provision
from sendless.workflows.backup import second_copy
from sendless.workflows.backup.reader import AgentBackup
from sendless.workflows.outcome import Outcome, Progress

Comparison = Literal["restored", "same", "older", "newer"]


def compare(found: Contents, backup: AgentBackup) -> Comparison:
    """How a host's stores stand to the backup's. A missing or damaged one is older, and a fork is newer."""
    if found.newest.keys() == backup.stores.keys() and found.restored_from == backup.id:
        return "restored"
    if not all(_has(backup.stores[file].db, file, row) for file, row in found.newest.items()):
        return "newer"
    newest = {file: newest_row(copy.db, file) for file, copy in backup.stores.items()}
    return "same" if found.newest == newest and set(newest.values()) != {EMPTY} else "older"


def _has(db: sqlite3.Connection, file: str, row: Row) -> bool:
    """A row from before the first is one that retention has removed."""
    if row == EMPTY:
        return True
    select = f"SELECT * FROM ({HISTORIES[file]}) WHERE number >= ? ORDER BY number LIMIT 1"
    found = db.execute(select, [row.number]).fetchone()
    return bool(found) and (found[0] > row.number or found[1] == row.mark)


@dataclass
class Restore:
    host: Connection
    inputs: DeployInputs
    backups: Mapping[str, AgentBackup]  # by agent, for any host
    survey: second_copy.Survey
    gone: Collection[str]
    progress: Progress
    notes: list[str] = field(default_factory=list)

    @property
    def target(self) -> Target:
        return Target(self.inputs.site, self.host.name)

    def run(self) -> Outcome:
        before = second_copy.states_on(self.host, self.target.agents)
        due = [self.backups[name] for name, state in before.items() if self._is_due(name, state)]
        if not due:
            return Outcome("unchanged", notes=self.notes)
        try:
            for backup in due:
                remote.call(self.host, install.begin, self._pause(backup))
            outcome = provision.apply(
                self.host,
                self.inputs.site,
                lambda: self.inputs,
                self.progress,
                lambda: self._put(due, before),
            )
        except SendlessError as error:
            outcome = Outcome.of(error)
        if outcome.error:
            self.notes.append("An agent whose restore is not finished stays paused until you run this again.")
        return replace(outcome, notes=[*outcome.notes, *self.notes])

    def _is_due(self, name: str, state: AgentState) -> bool:
        """Raises whatever refusal is known before the host has changed."""
        if (backup := self.backups.get(name)) is None:
            if not state.installed:
                cause = f"{name} is not being restored, and would start there with empty ledgers."
                step = "Nothing was changed. Name a backup that has it, or leave it out of the site for now."
                raise SendlessError(self.host.name, cause, step)
            self.notes.append(f"{name} is not being restored, and keeps its state.")
            return False
        comparison = compare(state.contents, backup)
        if comparison == "newer":
            raise self._newer(backup, state.restoring, "Nothing was changed.")
        if comparison != "older" and state.installed and not state.restoring:
            what = "was already restored from" if comparison == "restored" else "has the same state as"
            self.notes.append(f"{name} {what} {backup.folder}{', and is paused' * state.paused}.")
            return False
        for machine, copy in second_copy.require_none(self.survey, self.host.name, name, self.gone).items():
            newer = " It is newer than the backup." if compare(copy.contents, backup) == "newer" else ""
            self.notes.append(f"{machine} has a paused copy of {name}.{newer} Never resume it there.")
        return True

    def _put(self, due: list[AgentBackup], before: Mapping[str, AgentState]) -> list[str]:
        """An agent may have worked until it was paused, so its stores are compared again."""
        states, changes = second_copy.states_on(self.host, [backup.agent for backup in due]), []
        for backup in due:
            name = backup.agent.name
            if (comparison := compare(states[name].contents, backup)) == "newer":
                if not before[name].restoring:
                    self._finish(backup, keep_paused=True)
                raise self._newer(backup, before[name].restoring, "It keeps that state, and is paused.")
            if comparison != "restored":
                self._install(backup, states[name].contents)
            self.progress(f"Restore: the state of {name} is in place")
            self.notes.append(f"{name} is restored from {backup.folder}.")
            if self._finish(backup, keep_paused=backup.host.agents[name].paused):
                self.notes.append(f"{name} is paused, as it was. `sendless resume {name}` starts it.")
            changes.append(f"restore {name}")
        if owners := sorted({owner for backup in due for owner in backup.agent.settings.owners}):
            self.notes.append(
                f"A backup holds no passkeys. Run `sendless invite` for each of these owners who has none in "
                f"`sendless passkeys list`: {', '.join(owners)}."
            )
        return changes

    def _install(self, backup: AgentBackup, found: Contents) -> None:
        agent, copies = backup.agent, backup.stores
        approved = approvals.expire_open_requests(copies[approvals.SCHEMA.file].db)
        gap = (backup.host.time, time.time())
        gaps.record_gap(copies[ledger.SCHEMA.file].db, backup.id, agent.settings.mailboxes, *gap)
        sends = [json.dumps(rows_to_restore(x.db, approved)).encode() for x in backup.sends.values()]
        stores = sorted(agent.stores, key=lambda store: store.schema == ledger.SCHEMA)
        for store in stores:
            copies[store.schema.file].set_wal(store.schema.wal)
        keep_old = found.newest != dict.fromkeys(copies, EMPTY)
        request = install.InstallRequest(
            agent.name,
            [MergeRecord(*name) for name in backup.records],
            [install.MergeSends(store) for store in backup.sends],
            [PutWorkspace(agent.user)] if backup.workspace else [],
            [
                ReplaceStore(
                    Destination(str(x.path), x.user, x.user, 0o600),
                    _sha256(copies[x.schema.file].file),
                    x,
                    keep_old,
                )
                for x in stores
            ],
            backup.head,
            backup.host.time,
            found,
            self.inputs.operator,
        )

        def content() -> Iterator[str]:
            others = [*backup.records.values(), *map(BytesIO, sends), *filter(None, [backup.workspace])]
            for file in (*others, *(copies[store.schema.file].file for store in stores)):
                yield from upload.lines(file)

        notes = remote.stream(self.host, install.install, request, stdin=content, timeout=COMMAND_TIMEOUT)
        notes += [f"Any stores that were there are in {SET_ASIDE}."] * keep_old
        notes += ["This backup has no workspace. An earlier one may."] * (not backup.workspace)
        if len(backup.sends) < len(agent.send_lanes):
            notes.append("This backup lacks a send ledger, so look in Sent before approving a send.")
        self.notes += (printable(f"{agent.name}: {note}") for note in notes)

    def _finish(self, backup: AgentBackup, *, keep_paused: bool) -> bool:
        request = install.FinishRequest(self._pause(backup), keep_paused)
        return remote.call(self.host, install.finish, request, timeout=COMMAND_TIMEOUT)

    def _pause(self, backup: AgentBackup) -> PauseRequest:
        name = backup.agent.name
        urls = {x.unit: x.ready_url for x in services.on(self.target) if x.agent == name and x.ready_url}
        return PauseRequest(name, (), layout.UNITS, self.inputs.operator, urls, by_restore=True)

    def _newer(self, backup: AgentBackup, restoring: bool, effect: str) -> SendlessError:
        agent = backup.agent
        step = (
            f"{effect} To restore only the others, use --limit or --agent. To give that state up, pause "
            f"{agent.name} and move {agent.gate_state} away."
        )
        if restoring:
            step += f" To keep it, delete {restore_marker(agent.name)} and resume."
        cause = f"{agent.name} has state there that {backup.folder} lacks."
        return SendlessError(self.host.name, cause, step)


def _sha256(file: IO[bytes]) -> str:
    file.seek(0)
    return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()
