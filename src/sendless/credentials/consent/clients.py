"""OAuth clients in Vault, and the lanes that depend on each."""

from contextlib import suppress

from sendless.credentials.vault.entries import Client, parse_client
from sendless.credentials.vault.kv import Version
from sendless.credentials.vault.secrets import client_path, parse_lane_client, token_path
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput
from sendless.site.layout import Lane, lanes_of
from sendless.site.model import Site


def stored_client(site: Site, store: Store, lane: Lane) -> Client:
    path = client_path(site, lane)
    return parse_lane_client(site, lane, store.current(path).data, store.place(path))


def lanes_using(site: Site, path: str) -> list[Lane]:
    """The lanes whose OAuth client is at `path`. Mailboxes may share a client."""
    lanes = (lane for mailbox in site.mailboxes for lane in lanes_of(site, mailbox))
    return [lane for lane in lanes if client_path(site, lane) == path]


def token_client_ids(store: Store, lanes: list[Lane], client: Version) -> dict[Lane, str]:
    """The client id that each lane's token was granted to, for the lanes that have a token."""
    current_id = ""
    with suppress(BadInput):  # `client put` must be able to replace a malformed entry
        current_id = parse_client(client.data or {}, "").id
    tokens = {lane: store.current(token_path(lane)).data for lane in lanes}
    return {lane: str(token.get("client_id", current_id)) for lane, token in tokens.items() if token}
