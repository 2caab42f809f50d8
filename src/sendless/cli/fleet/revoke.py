"""`sendless revoke`."""

from pathlib import Path

import click

from sendless.cli.common import json_option, site_option, yes_option
from sendless.cli.consent_options import select_lanes
from sendless.cli.fleet.outcomes import report_and_exit, run_on_hosts
from sendless.cli.prompts import confirm
from sendless.errors import Exit, SendlessError
from sendless.progress import progress
from sendless.site.load import load_site
from sendless.workflows.outcome import Outcome
from sendless.workflows.revoke import Revocation


@click.command()
@click.argument("mailbox")
@site_option
@json_option
@yes_option
def revoke(mailbox: str, site_file: Path, as_json: bool, yes: bool) -> None:
    """End MAILBOX's grant at Google, then destroy its tokens in Vault and on the hosts.

    With Vault down, it takes the tokens from the hosts.
    """
    site = load_site(site_file)
    stopped = [lane.name for lane in select_lanes(site, mailbox)]
    revocation = Revocation(site, mailbox)
    progress.print(f"This stops {', '.join(stopped)} on {', '.join(revocation.hosts) or 'no host'}.")
    if others := [lane.name for lane in revocation.lanes_sharing_the_grant()]:
        progress.print(f"It also stops {', '.join(others)}, if their client is in the same Google project.")
    confirm(f"Revoke the grant of {site.mailboxes[mailbox].account}?", yes)

    revocation.search_vault()
    revocation.search_hosts()
    try:
        revocation.revoke_at_google()
    except SendlessError:
        progress.print(
            "Vault and the hosts are untouched. Meanwhile, `sendless pause AGENT` needs no Google."
        )
        raise
    progress.print(
        f"Google confirms that all {len(revocation.tokens)} tokens found are dead."
        if revocation.tokens
        else "No token was found."
    )
    revocation.clear_vault()
    missed = {name: Outcome.of(x) for name, x in revocation.on_hosts.items() if isinstance(x, SendlessError)}
    reached = [name for name in revocation.hosts if name not in missed]
    outcomes = (run_on_hosts(site, reached, revocation.clear_host) if reached else {}) | missed
    report_and_exit(
        outcomes,
        as_json,
        next_steps=_next_steps(revocation, [name for name, outcome in outcomes.items() if outcome.error]),
        extra_exit=Exit.INCOMPLETE if revocation.vault_problem else Exit.OK,
        lanes=stopped,
        revoked=len(revocation.tokens),
        vault="not cleared" if revocation.vault_problem else "cleared",
    )


def _next_steps(revocation: Revocation, missed: list[str]) -> list[str]:
    again, steps = f"Run `sendless revoke {revocation.mailbox}` again", []
    if revocation.vault_problem:
        steps.append(
            f"Vault still holds its tokens. {revocation.vault_problem} {again} once that is put right."
        )
    if missed:
        steps.append(f"Not cleared: {', '.join(missed)}. {again} when they reply.")
    if steps and not revocation.tokens:
        steps.append("NOTHING WAS REVOKED. Remove the app at https://myaccount.google.com/connections now.")
    return [*steps, f"The way back: `sendless authorize {revocation.mailbox}`, then `sendless apply`."]
