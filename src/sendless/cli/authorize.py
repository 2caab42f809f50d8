"""`sendless authorize`."""

from pathlib import Path

import click

from sendless.cli.client import store_client
from sendless.cli.common import json_option, out, print_json, site_option, yes_option
from sendless.cli.consent_options import no_browser_option, port_option, select_lanes
from sendless.credentials.consent.files import read_client, read_token
from sendless.credentials.consent.flow import Browser
from sendless.credentials.consent.tokens import Authorization, authorize_lane, needs_consent
from sendless.credentials.vault.secrets import client_path
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput
from sendless.progress import progress
from sendless.site.load import load_site


@click.command()
@click.argument("mailbox")
@click.argument("kind", metavar="[LANE]", required=False)
@site_option
@click.option(
    "--client",
    "client_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="First store this OAuth client from Google's console, as `client put` does.",
)
@no_browser_option
@port_option
@click.option(
    "--from-file",
    type=click.Path(allow_dash=True, path_type=Path),
    metavar="FILE",
    help="Take the token that `gog auth tokens export` wrote, through the same checks.",
)
@json_option
@yes_option
def authorize(
    mailbox: str,
    kind: str | None,
    site_file: Path,
    client_file: Path | None,
    no_browser: bool,
    port: int | None,
    from_file: Path | None,
    as_json: bool,
    yes: bool,
) -> None:
    """Get Google's consent for LANE, or for each of MAILBOX's lanes that has no working token.

    Each lane gets a token of its own, with exactly its scopes. It goes to Vault, and touches no host.
    """
    site = load_site(site_file)
    lanes = select_lanes(site, mailbox, kind)
    source = read_token(from_file) if from_file else Browser(not no_browser, port)
    path, *other_paths = dict.fromkeys(client_path(site, lane) for lane in lanes)
    if client_file and other_paths:
        raise BadInput("--client", "These lanes do not share one client.", "Name the lane after the mailbox.")
    entry = read_client(client_file) if client_file else None
    store = Store.connect(site)
    click.get_current_context().with_resource(store.login.kept_alive())
    report: dict[str, object] = {"format": 1}
    if client_file and entry:
        stored = store_client(site, store, path, entry, yes)
        report["client"] = stored.to_json()
        progress.print(stored.describe(store, client_file))
        if others := [lane.name for lane in stored.waiting if lane not in lanes]:
            progress.print(f"These lanes use that client too, and still need consent: {', '.join(others)}.")
    wanted = [lane for lane in lanes if kind or needs_consent(site, store, lane)]
    if from_file and len(wanted) != 1:
        choices = ", ".join(lane.kind for lane in lanes)
        raise BadInput("LANE", "A token serves one lane.", f"Name it after the mailbox: {choices}.")

    results = []
    for lane in wanted:
        results.append(result := authorize_lane(site, store, lane, source))
        (progress if as_json else out).print(
            f"{lane.name}: authorized as {lane.account}, and stored in Vault."
        )
        if result.expires:
            progress.print(
                f"Warning: Google will end this token on {result.expires:%Y-%m-%d at %H:%M} UTC, as it does "
                "after 7 days while an OAuth app is in Testing. Make the app Internal or put it "
                f"In production, then run `sendless authorize {mailbox} {lane.kind}`.",
                style="yellow",
            )
    if from_file:
        progress.print("The file, and the gog keyring that it came from, still hold this token. Delete both.")
    if as_json:
        unchanged = {lane.name: {"status": "unchanged", "account": lane.account} for lane in lanes}
        authorized = {result.lane.name: _to_json(result) for result in results}
        print_json(report | {"lanes": unchanged | authorized})
    elif results:
        out.print("Next: `sendless apply`.")
    else:
        out.print(f"Every lane of {mailbox} has a working token. To replace one, name its lane.")


def _to_json(result: Authorization) -> dict[str, object]:
    return {
        "status": "authorized",
        "account": result.lane.account,
        "scopes": result.scopes,
        "version": result.version,
        "expires_at": result.expires.isoformat() if result.expires else None,
    }
