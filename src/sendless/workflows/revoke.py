"""Find every token of a mailbox, wherever a copy is, and revoke them. No failure stops the other work.

The last copy of a token is kept until Google has confirmed that it is dead, since revoking takes a copy.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from sendless.converge.change import Stage
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.run import start_run
from sendless.credentials.consent import google
from sendless.credentials.vault.consistency import Behind
from sendless.credentials.vault.entries import Client, LaneSecret, check_format, parse_client
from sendless.credentials.vault.kv import Version
from sendless.credentials.vault.lock import lock_mailboxes
from sendless.credentials.vault.secrets import client_path, token_path
from sendless.credentials.vault.store import Conflict, Store
from sendless.errors import BadInput, Exit, SendlessError
from sendless.host.common.operations import LANE_KINDS
from sendless.host.root.apply.secrets import read_credentials
from sendless.progress import progress
from sendless.roles.rotation import log_rotation, replace_credentials
from sendless.site import layout
from sendless.site.layout import Lane
from sendless.site.model import Site
from sendless.ssh import fleet, remote
from sendless.ssh.connection import Connection
from sendless.workflows.execute import execute
from sendless.workflows.outcome import Outcome, Progress

Where = Literal["google", "vault", "host"]
UNDELETE_STEP = "Use a token whose policy is the one that `sendless vault policy operator` prints."


@dataclass(frozen=True)
class Remainder:
    """Something that a run left undone."""

    where: Where
    place: str
    cause: str
    next_step: str
    may_be_live: bool  # whether a token there may still work
    exit_code: Exit = Exit.INCOMPLETE


@dataclass
class Token:
    client: Client | None = None  # one that can check that it is dead
    places: list[str] = field(default_factory=list)
    in_vault: bool = False
    dead: bool = False  # Google has confirmed it


@dataclass
class Entry:
    """What was read at one path in Vault."""

    newest: Version
    complete: bool  # every version that is not destroyed was read
    tokens: dict[int | None, Token | None] = field(default_factory=dict)  # by version
    left_undeleted: list[int | None] = field(default_factory=list)


@dataclass
class Revocation:
    site: Site
    mailbox: str
    tokens: dict[str, Token] = field(default_factory=dict, repr=False)
    in_vault: list[Entry] = field(default_factory=list)
    on_hosts: dict[str, dict[str, LaneSecret] | SendlessError] = field(default_factory=dict)
    remaining: list[Remainder] = field(default_factory=list)
    vault_is_current: bool = True

    @property
    def lanes(self) -> list[Lane]:
        """Every kind, since a lane that has left the site may have left its token in Vault."""
        return [Lane(self.mailbox, kind, self.site.mailboxes[self.mailbox].account) for kind in LANE_KINDS]

    @property
    def hosts(self) -> list[str]:
        return [host for host in self.site.hosts if set(self.lanes) & set(layout.lanes_on(self.site, host))]

    def lanes_sharing_the_grant(self) -> Iterator[Lane]:
        """Google keeps one grant for each account and project, whatever the site calls the mailbox."""
        account = self.site.mailboxes[self.mailbox].account
        for name, mailbox in self.site.mailboxes.items():
            if name != self.mailbox and mailbox.account == account:
                yield from layout.lanes_of(self.site, name)

    @contextmanager
    def open_vault(self) -> Iterator[Store | None]:
        """The lock keeps new tokens out and makes a standby catch up. An emergency goes on without it."""
        with ExitStack() as stack:
            store = None
            with self._noting("Vault", "It was not searched.", may_be_live=True):
                store = Store.connect(self.site)
            if store:
                stack.enter_context(store.login.kept_alive())
                try:
                    stack.enter_context(lock_mailboxes(store, [self.mailbox], "revoke"))
                except Behind as error:
                    self.vault_is_current = False
                    cause = f"It may hold newer tokens than it shows. {error.cause}"
                    self.remaining.append(Remainder("vault", "Vault", cause, error.next_step, True))
                except SendlessError as error:
                    progress.print(f"Going on without the lock. {error.place}: {error.cause}")
            yield store

    def search_vault(self, store: Store) -> None:
        for lane in self.lanes:
            client, path = None, token_path(lane)
            with suppress(SendlessError):  # a token can be revoked without one
                client = parse_client(store.current(client_path(self.site, lane)).data or {}, "")
            with self._noting(store.place(path), "It was not read.", may_be_live=True):
                self.in_vault.append(entry := Entry(store.current(path), self.vault_is_current))
                self._search_entry(store, entry, client)

    def search_hosts(self) -> None:
        paths = {lane.name: lane.credential for lane in self.lanes}

        def read(host: Connection) -> dict[str, LaneSecret]:
            return {lane: LaneSecret(**x) for lane, x in remote.call(host, read_credentials, paths).items()}

        self.on_hosts = fleet.each_host(self.site, self.hosts, read) if self.hosts else {}
        for host, found in self.on_hosts.items():
            for lane, secret in () if isinstance(found, SendlessError) else found.items():
                if secret.refresh_token:
                    token = self.tokens.setdefault(secret.refresh_token, Token())
                    token.client = Client(secret.client_id, secret.client_secret)
                    token.places.append(f"{lane} on {host}")

    def revoke_at_google(self) -> None:
        """Each one, because lanes may have clients in different projects."""
        failures = self._revoke(list(self.tokens))
        if len(failures) < len(self.tokens):  # another token of the same grant may have ended these
            failures = self._revoke(list(failures))
        for value, error in failures.items():
            place = ", ".join(self.tokens[value].places)
            cause = f"Google has not confirmed that this token is dead. {error.cause}"
            self.remaining.append(Remainder("google", place, cause, error.next_step, True, error.exit_code))

    def clear_vault(self, store: Store) -> None:
        for entry in self.in_vault:
            path = entry.newest.path
            dead = [number for number, token in entry.tokens.items() if not token or token.dead]
            if entry.complete and len(dead) == len(entry.tokens):
                with self._noting(store.place(path), "It is not destroyed.", may_be_live=False):
                    if entry.tokens or entry.newest.number:
                        store.destroy(path, entry.newest)
                continue
            if numbers := sorted(number for number in dead if number):
                with self._noting(_place(store, path, *numbers), "It is not destroyed.", may_be_live=False):
                    store.destroy_versions(path, numbers)
            for number in (number for number in entry.tokens if number not in dead):
                cause = "It is kept, so that its token can still be revoked."
                if number in entry.left_undeleted:
                    cause += " It was undeleted to be read, and could not be soft-deleted again."
                step = "Do not run `sendless apply` first, which could deliver it again."
                self.remaining.append(Remainder("vault", _place(store, path, number), cause, step, True))

    def clear_lane(self, lane: Lane, host: Connection, report: Progress) -> Outcome:
        """Leave the lane as it was before its first consent. The restart wipes its keyring.

        A token that may still work is taken away too, if Vault has a copy.
        """
        found, place = self.on_hosts[host.name], f"{lane.name} on {host.name}"
        if isinstance(found, SendlessError):
            raise found
        secret = found.get(lane.name)
        token = self.tokens.get(secret.refresh_token or "") if secret else None
        if token and not (token.dead or token.in_vault):
            cause = "It keeps its token and goes on working, since Vault has shown no copy to revoke later."
            step = "Stop its agents with `sendless pause AGENT`, which needs no Google."
            self.remaining.append(Remainder("host", place, cause, step, True))
            return Outcome("skipped")
        waiting = {lane.name: replace(secret, refresh_token=None)} if secret else {}
        run = start_run(host, DeployInputs(self.site, lanes=waiting), guarded=False)
        if secret:
            logged = [log_rotation(run.planner, "revoke", lane.name)] if token else []
            stages = [Stage("Record", logged), replace_credentials(run.target, run.planner, [lane])]
            return execute(run, stages, report)
        if lane.credential in run.planner.snapshot.nodes:
            cause = "The host cannot decrypt its credential, so the token in it is unknown."
            self.remaining.append(
                Remainder("host", place, cause, "Run `sendless apply` to replace it.", True)
            )
            return Outcome("skipped")
        return Outcome("unchanged")

    def hosts_with(self, lane: Lane) -> list[str]:
        """The hosts that answered, and that have this lane or should have it."""
        return [
            host
            for host, found in self.on_hosts.items()
            if isinstance(found, dict) and (lane.name in found or lane in layout.lanes_on(self.site, host))
        ]

    def note_host(self, host: str, lane: Lane | None, error: str) -> None:
        """Note that a lane was not cleared or, with no lane, that the host was not searched."""
        found = self.on_hosts[host]
        secret = found.get(lane.name) if lane and isinstance(found, dict) else None
        token = self.tokens.get(secret.refresh_token or "") if secret else None
        place, live = f"{lane.name} on {host}" if lane else host, not secret or bool(token and not token.dead)
        self.remaining.append(Remainder("host", place, f"It is not cleared. {error}", "", live))

    def _search_entry(self, store: Store, entry: Entry, client: Client | None) -> None:
        """By number and not from the metadata, so that a token that may only read can revoke too."""
        path, newest = entry.newest.path, entry.newest.number

        def add(version: Version) -> None:
            value, token = (version.data or {}).get("refresh_token"), None
            if isinstance(value, str) and value.strip():
                token = self.tokens.setdefault(value.strip(), Token(client, in_vault=True))
                token.places.append(_place(store, path, version.number))
            else:
                check_format(version.data or {}, store.place(path))
            entry.tokens[version.number] = token

        for number in [None] if newest is None else range(newest, 0, -1):
            deleted = False
            try:
                version = entry.newest if number == newest else store.fetch(path, number)
                if version.number == 0:
                    break  # Vault has dropped this one and all that are older
                if version.data is not None:
                    add(version)
                elif deleted := bool(number and not version.destroyed):
                    with store.undeleted(path, number or 0) as restored:
                        add(restored)
            except SendlessError as error:
                if number in entry.tokens:
                    entry.left_undeleted.append(number)
                    continue
                entry.complete = False
                cause = f"It is {'soft-deleted and ' if deleted else ''}unread, so it is kept. {error.cause}"
                step = UNDELETE_STEP if deleted and isinstance(error, BadInput) else error.next_step
                self.remaining.append(Remainder("vault", _place(store, path, number), cause, step, True))

    def _revoke(self, values: list[str]) -> dict[str, SendlessError]:
        failures = {}
        for value in values:
            try:
                google.revoke(value, self.mailbox, self.tokens[value].client)
                self.tokens[value].dead = True
            except SendlessError as error:
                failures[value] = error
        return failures

    @contextmanager
    def _noting(self, place: str, state: str, may_be_live: bool) -> Iterator[None]:
        """Note a failure of Vault, and go on."""
        try:
            yield
        except SendlessError as error:
            cause = (
                f"{state} {error.cause}" if error.place == place else f"{state} {error.place}: {error.cause}"
            )
            live = may_be_live or isinstance(error, Conflict)  # a new token may have come
            self.remaining.append(Remainder("vault", place, cause, error.next_step, live))


def _place(store: Store, path: str, *numbers: int | None) -> str:
    listed = ", ".join(str(number) for number in numbers if number)
    return f"{store.place(path)} version {listed}" if listed else store.place(path)
