"""The path in Vault of each of a site's secrets, and a reader for those that hosts need."""

from collections.abc import Mapping

from sendless.credentials.vault import entries
from sendless.credentials.vault.entries import Client, LaneSecret, require_entry
from sendless.credentials.vault.kv import Mount
from sendless.site.layout import Lane
from sendless.site.model import Site


def client_path(site: Site, lane: Lane) -> str:
    mailbox = site.mailboxes[lane.mailbox]
    return mailbox.clients.get(lane.kind) or mailbox.client or f"sendless/{lane.mailbox}/client"


def client_command(site: Site, lane: Lane) -> str:
    """The command that stores this lane's OAuth client."""
    option = f" --lane {lane.kind}" if lane.kind in site.mailboxes[lane.mailbox].clients else ""
    return f"sendless client put {lane.mailbox} FILE{option}"


def token_path(lane: Lane) -> str:
    return f"sendless/{lane.mailbox}/tokens/{lane.kind}"


def agent_secret_path(agent_name: str, name: str) -> str:
    return f"sendless/agent-secrets/{agent_name}/{name}"


def parse_lane_client(site: Site, lane: Lane, data: Mapping[str, object] | None, place: str) -> Client:
    return entries.parse_client(require_entry(data, place, f"Run `{client_command(site, lane)}`."), place)


class SecretReader:
    def __init__(self, site: Site, mount: Mount) -> None:
        self._site, self._mount = site, mount

    def lane_secret(self, lane: Lane) -> LaneSecret:
        client = parse_lane_client(self._site, lane, *self._read(client_path(self._site, lane)))
        data, place = self._read(token_path(lane))
        token = None if data is None else entries.parse_token(data, lane, client, place)
        return LaneSecret(client.id, client.secret, token)

    def agent_secret(self, agent_name: str, name: str) -> str:
        data, place = self._read(agent_secret_path(agent_name, name))
        step = f"Run `sendless secret put {agent_name} {name}`."
        return entries.parse_value(require_entry(data, place, step), place)

    def _read(self, path: str) -> tuple[Mapping[str, object] | None, str]:
        return self._mount.read_cached(path), self._mount.place(path)
