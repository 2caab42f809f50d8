"""`sendless client put`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from sendless.cli.common import json_option, out, print_json, site_option, yes_option
from sendless.cli.consent_options import select_lanes
from sendless.cli.prompts import confirm
from sendless.credentials.consent.clients import lanes_using, token_client_ids
from sendless.credentials.consent.files import read_client
from sendless.credentials.consent.flow import FIXED_PORT, announce_web_redirect
from sendless.credentials.consent.redirect import redirect_uri
from sendless.credentials.vault.entries import Client, parse_client
from sendless.credentials.vault.kv import Version
from sendless.credentials.vault.lock import lock_mailboxes
from sendless.credentials.vault.secrets import client_path
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput
from sendless.progress import progress
from sendless.site.layout import Lane
from sendless.site.load import load_site
from sendless.site.model import Site


@click.group()
def client() -> None:
    """Store a mailbox's OAuth client in Vault."""


@client.command()
@click.argument("mailbox")
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@click.option(
    "--lane", "kind", metavar="LANE", help="For a lane to which the site gives a client of its own."
)
@site_option
@json_option
@yes_option
def put(mailbox: str, file: Path, kind: str | None, site_file: Path, as_json: bool, yes: bool) -> None:
    """Check the JSON that Google's console downloads, and store it. FILE may be - for stdin."""
    site = load_site(site_file)
    path, entry = _client_path_for(site, mailbox, kind), read_client(file)
    store = Store.connect(site)
    with store.login.kept_alive():
        stored = store_client(site, store, path, entry, yes)

    if stored.client.web:
        announce_web_redirect(redirect_uri(FIXED_PORT))
    if as_json:
        print_json({"format": 1, **stored.to_json(), "waiting": [lane.name for lane in stored.waiting]})
        return
    out.print(stored.describe(store, file))
    steps = dict.fromkeys(f"`sendless authorize {lane.mailbox}`" for lane in stored.waiting)
    if steps or stored.changed:
        out.print(f"Next: {', '.join(steps) or f'`sendless rotate client {mailbox}`'}.")


@dataclass(frozen=True)
class StoredClient:
    client: Client
    version: Version
    changed: bool
    waiting: list[Lane]  # those that use it, and have no token that was granted to it

    def to_json(self) -> dict[str, object]:
        path, number = self.version.path, self.version.number
        return {"path": path, "client_id": self.client.id, "version": number, "changed": self.changed}

    def describe(self, store: Store, file: Path) -> str:
        holds = "now holds" if self.changed else "already holds"
        advice = f"\nDelete {file}, which holds its secret." if str(file) != "-" else ""
        return f"{store.place(self.version.path)} {holds} {self.client.id}.{advice}"


def store_client(site: Site, store: Store, path: str, entry: dict[str, Any], yes: bool) -> StoredClient:
    """Asks first if lanes would then need new consent. The caller keeps the login alive."""
    new, lanes = parse_client(entry, store.place(path)), lanes_using(site, path)
    current = store.read_for_update(path)
    client_ids = token_client_ids(store, lanes, current)
    affected = [lane.name for lane, client_id in client_ids.items() if client_id != new.id]
    if affected and current.data != entry:
        progress.print(
            f"This is a new client id, so these lanes will need new consent: {', '.join(affected)}. "
            "Hosts keep their present credentials until then."
        )
        confirm("Store it?", yes)
    with lock_mailboxes(store, {lane.mailbox for lane in lanes}, "client put"):
        stored = store.replace(current, entry)
    return StoredClient(new, stored, stored != current, [x for x in lanes if client_ids.get(x) != new.id])


def _client_path_for(site: Site, mailbox: str, kind: str | None) -> str:
    for lane in select_lanes(site, mailbox, kind):
        if (lane.kind in site.mailboxes[mailbox].clients) == bool(kind):
            return client_path(site, lane)
    if kind:
        raise BadInput(
            f"mailboxes.{mailbox}.clients",
            f"The {kind} lane has no client of its own.",
            "Leave out --lane, or give the lane a Vault path here.",
        )
    raise BadInput(f"mailboxes.{mailbox}.clients", "Every lane has its own client.", "Name one with --lane.")
