"""`sendless mailroom sync`."""

from pathlib import Path

import click

from sendless.cli.common import json_option, out, print_json, site_option, yes_option
from sendless.cli.consent_options import no_browser_option, port_option, select_lanes
from sendless.cli.prompts import confirm
from sendless.credentials.consent.clients import stored_client
from sendless.credentials.consent.flow import Browser
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput
from sendless.progress import progress
from sendless.site.load import load_site
from sendless.site.values import quoted
from sendless.workflows.mailroom import SettingsSession, forwarding_addresses, plan_changes


@click.group()
def mailroom() -> None:
    """Make a mailbox's labels and filters match the site."""


@mailroom.command()
@click.argument("mailbox", required=False)
@site_option
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@no_browser_option
@port_option
@json_option
@yes_option
def sync(
    mailbox: str | None,
    site_file: Path,
    dry_run: bool,
    no_browser: bool,
    port: int | None,
    as_json: bool,
    yes: bool,
) -> None:
    """Show how MAILBOX's labels and filters differ from the site's, and make them match.

    By default, every mailbox that has a mailroom table. Each needs a one-off consent, which is not stored.
    No label is ever deleted, nor any filter that a person made.
    """
    site = load_site(site_file, pinning=True)
    names = [mailbox] if mailbox else [name for name, box in site.mailboxes.items() if box.mailroom]
    read_lanes = {name: select_lanes(site, name, "read")[0] for name in names}
    declared = {name: table for name in names if (table := site.mailboxes[name].mailroom)}
    if not declared:
        raise BadInput(
            f"{site_file}: mailboxes.{mailbox or '*'}.mailroom",
            "No labels or filters are declared.",
            "Add this table; docs/shared-mailbox.md describes it.",
        )
    store = Store.connect(site)
    clients = {name: stored_client(site, store, lane) for name, lane in read_lanes.items()}

    console, report = progress if as_json else out, {}
    for name, lane in read_lanes.items():
        session = SettingsSession(Browser(not no_browser, port), clients[name], name, lane.account)
        changes = plan_changes(declared[name], session.current)
        forwards = forwarding_addresses(session.current)
        for to in map(quoted, forwards):
            warning = f"Warning: a filter of {lane.account} forwards to {to}. It is left as it is."
            progress.print(warning, style="yellow")
        for change in changes:
            console.print(f"{name}: {change}")
        status = "unchanged" if not changes else "pending" if dry_run else "changed"
        if status == "changed":
            confirm(f"Make these changes to {lane.account}?", yes)
            for change in changes:
                session.apply(change)
        console.print(f"{name}: {status}")
        report[name] = {"status": status, "changes": list(map(str, changes)), "forwards": forwards}
    if as_json:
        print_json({"format": 1, "mailboxes": report})
