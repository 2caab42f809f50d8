"""Where each of a site's secrets is kept, and reading it from there."""

import os
from collections.abc import Mapping
from typing import Self

from sendless.credentials.vault.entries import LaneSecret, parse_client, parse_token, parse_value
from sendless.credentials.vault.kv import Mount
from sendless.credentials.vault.session import log_in
from sendless.errors import BadInput
from sendless.site.layout import Lane
from sendless.site.model import Site


def client_path(site: Site, lane: Lane) -> str:
    mailbox = site.mailboxes[lane.mailbox]
    return mailbox.clients.get(lane.kind) or mailbox.client or f"sendless/{lane.mailbox}/client"


def client_command(site: Site, lane: Lane) -> str:
    """What stores this lane's client."""
    option = f" --lane {lane.kind}" if lane.kind in site.mailboxes[lane.mailbox].clients else ""
    return f"sendless client put {lane.mailbox} FILE{option}"


def token_path(lane: Lane) -> str:
    return f"sendless/{lane.mailbox}/tokens/{lane.kind}"


def agent_secret_path(agent_name: str, name: str) -> str:
    return f"sendless/agent-secrets/{agent_name}/{name}"


class Vault:
    def __init__(self, site: Site, mount: Mount) -> None:
        self._site, self._mount = site, mount

    @classmethod
    def connect(cls, site: Site, env: Mapping[str, str] = os.environ) -> Self:
        return cls(site, Mount(log_in(env), site.vault.mount))

    def lane_secret(self, lane: Lane) -> LaneSecret:
        path = client_path(self._site, lane)
        stored = self._required(path, client_command(self._site, lane))
        client = parse_client(stored, self._mount.place(path))
        path = token_path(lane)
        entry = self._mount.read(path)
        token = parse_token(entry.data, lane, client, self._mount.place(path)) if entry else None
        return LaneSecret(client.id, client.secret, token)

    def agent_secret(self, agent_name: str, name: str) -> str:
        path = agent_secret_path(agent_name, name)
        stored = self._required(path, f"sendless secret put {agent_name} {name}")
        return parse_value(stored, self._mount.place(path))

    def _required(self, path: str, command: str) -> Mapping[str, object]:
        if entry := self._mount.read(path):
            return entry.data
        raise BadInput(self._mount.place(path), "Nothing is stored here.", f"Run `{command}`.")
