"""OAuth clients in Vault, and the lanes that depend on each."""

from contextlib import suppress

from sendless.credentials.vault.entries import Client, parse_client
from sendless.credentials.vault.secrets import client_command, client_path, token_path
from sendless.credentials.vault.store import Store, Version
from sendless.errors import BadInput
from sendless.site.layout import Lane, lanes_of
from sendless.site.model import Site


def stored_client(site: Site, store: Store, lane: Lane) -> Client:
    path = client_path(site, lane)
    if (data := store.current(path).data) is None:
        raise BadInput(store.place(path), "Nothing is stored here.", f"Run `{client_command(site, lane)}`.")
    return parse_client(data, store.place(path))


def lanes_using(site: Site, path: str) -> list[Lane]:
    """Mailboxes may share a client."""
    lanes = (lane for mailbox in site.mailboxes for lane in lanes_of(site, mailbox))
    return [lane for lane in lanes if client_path(site, lane) == path]


def token_owners(store: Store, lanes: list[Lane], client: Version) -> dict[Lane, str]:
    """The client id that each lane's token was granted to, for the lanes that have a token."""
    in_place = ""
    # A broken entry is what a new one is stored to mend.
    with suppress(BadInput):
        in_place = parse_client(client.data or {}, "").id
    tokens = {lane: store.current(token_path(lane)).data for lane in lanes}
    return {lane: str(token.get("client_id", in_place)) for lane, token in tokens.items() if token}
