"""What a rotation covers, and the secrets that it takes to the hosts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

from sendless.converge.deploy_inputs import DeployInputs
from sendless.credentials.remote_agent import ListenerSecrets, bearer_hash, bearer_path
from sendless.credentials.vault.entries import LaneSecret, parse_client, parse_token
from sendless.credentials.vault.secrets import client_command, client_path, token_path
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput, suggest
from sendless.site import layout
from sendless.site.layout import Agent, Lane
from sendless.site.model import Site
from sendless.site.values import quoted

SecretKind = Literal["client", "token", "keyring", "gateway", "bearer"]
SECRET_KINDS: tuple[SecretKind, ...] = get_args(SecretKind)
Entries = Mapping[str, Mapping[str, Any]]  # by their path in Vault


@dataclass(frozen=True)
class Rotation:
    site: Site
    what: SecretKind
    lanes: tuple[Lane, ...] = ()
    agents: tuple[Agent, ...] = ()

    @classmethod
    def of(cls, site: Site, what: SecretKind, name: str | None = None, kind: str | None = None) -> Self:
        """`name` is a mailbox or an agent, and `kind` one of the mailbox's lanes. Without them, all."""
        if what not in SECRET_KINDS:
            raise BadInput("what", f"{quoted(what)} cannot be rotated.", suggest(what, SECRET_KINDS))
        if what in ("gateway", "bearer"):
            agents = (agent for host in site.hosts for agent in layout.agents_on(site, host))
            candidates = [x for x in agents if (x.settings.openclaw if what == "gateway" else x.listener)]
            _require_one_of(name, [agent.name for agent in candidates], f"an agent with a {what} token")
            return cls(site, what, agents=tuple(x for x in candidates if name in (None, x.name)))
        _require_one_of(name, list(site.mailboxes), "a mailbox of this site")
        lanes = [x for each in site.mailboxes if name in (None, each) for x in layout.lanes_of(site, each)]
        _require_one_of(kind, [lane.kind for lane in lanes], "one of those lanes")
        return cls(site, what, lanes=tuple(lane for lane in lanes if kind in (None, lane.kind)))

    @property
    def uses_vault(self) -> bool:
        return self.what not in ("keyring", "gateway")

    @property
    def paths(self) -> list[str]:
        """The entries in Vault that it is about."""
        if self.what == "bearer":
            return [bearer_path(agent.name) for agent in self.agents]
        found = (client_path(self.site, x) if self.what == "client" else token_path(x) for x in self.lanes)
        return list(dict.fromkeys(found))

    def lanes_on(self, host: str) -> list[Lane]:
        return [lane for lane in layout.lanes_on(self.site, host) if lane in self.lanes]

    def agents_on(self, host: str) -> list[Agent]:
        return [agent for agent in self.agents if agent.name in self.site.hosts[host].agents]

    def hosts(self, among: Sequence[str]) -> list[str]:
        return [host for host in among if self.lanes_on(host) or self.agents_on(host)]

    def inputs(self, store: Store | None, overrides: Entries | None = None) -> DeployInputs:
        """What Vault holds, except for the entries in `overrides`."""
        if store is None:
            return DeployInputs(self.site)
        entries = {path: store.current(path).data for path in self._needed()} | dict(overrides or {})
        listeners = {
            agent.name: ListenerSecrets(bearer_hash(agent.name, entries[path], store.place(path)), tls="")
            for agent in self.agents
            for path in [bearer_path(agent.name)]
        }
        lanes = {lane.name: self._secret(lane, entries, store) for lane in self.lanes}
        return DeployInputs(self.site, lanes=lanes, listeners=listeners)

    def _needed(self) -> set[str]:
        return {*self.paths, *(p for x in self.lanes for p in (client_path(self.site, x), token_path(x)))}

    def _secret(self, lane: Lane, entries: Mapping[str, Any], store: Store) -> LaneSecret:
        path, token = client_path(self.site, lane), entries[token_path(lane)]
        if entries[path] is None:
            step = f"Run `{client_command(self.site, lane)}`."
            raise BadInput(store.place(path), "Nothing is stored here.", step)
        client = parse_client(entries[path], store.place(path))
        if token is None and store.current(token_path(lane)).number:
            step = f"Run `sendless authorize {lane.mailbox} {lane.kind}`, or go back with --to-version."
            raise BadInput(store.place(token_path(lane)), "The newest version is deleted.", step)
        if token and token.get("client_id", client.id) != client.id:
            cause = (
                "Its token is for another client id, and a new client id needs "
                "new consent. Nothing has changed."
            )
            raise BadInput(lane.name, cause, f"Run `sendless authorize {lane.mailbox}`, then this again.")
        refresh_token = token and parse_token(token, lane, client, store.place(token_path(lane)))
        return LaneSecret(client.id, client.secret, refresh_token or None)


def _require_one_of(name: str | None, known: Sequence[str], noun: str) -> None:
    if name is not None and name not in known:
        raise BadInput("rotate", f"{quoted(name)} is not {noun}.", suggest(name, set(known)))
    if not known:
        raise BadInput("rotate", f"This site does not have {noun}.")
