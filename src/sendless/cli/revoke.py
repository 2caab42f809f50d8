"""`sendless revoke`."""

from pathlib import Path

import click

from sendless.cli.common import json_option, site_option, yes_option
from sendless.cli.consent_options import named_lanes
from sendless.cli.outcomes import finish, side_by_side
from sendless.cli.prompts import confirm
from sendless.errors import Exit, SendlessError
from sendless.progress import progress
from sendless.site.load import load_site
from sendless.workflows.provision import Outcome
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
    stopped = [lane.name for lane in named_lanes(site, mailbox)]
    work = Revocation(site, mailbox)
    progress.print(f"This stops {', '.join(stopped)} on {', '.join(work.hosts) or 'no host'}.")
    if others := [lane.name for lane in work.neighbours()]:
        progress.print(f"It also stops {', '.join(others)}, if their client is in the same Google project.")
    confirm(f"Revoke the grant of {site.mailboxes[mailbox].account}?", yes)

    work.search_vault()
    work.search_hosts()
    try:
        work.at_google()
    except SendlessError:
        progress.print(
            "Vault and the hosts are untouched. Meanwhile, `sendless pause AGENT` needs no Google."
        )
        raise
    progress.print(
        f"Google confirms that all {len(work.tokens)} tokens found are dead."
        if work.tokens
        else "No token was found."
    )
    work.in_vault()
    missed = {name: Outcome.of(x) for name, x in work.on_hosts.items() if isinstance(x, SendlessError)}
    reached = [name for name in work.hosts if name not in missed]
    outcomes = (side_by_side(site, reached, work.clear) if reached else {}) | missed
    finish(
        outcomes,
        as_json,
        closing=_steps(work, [name for name, outcome in outcomes.items() if outcome.error]),
        also=Exit.INCOMPLETE if work.vault_problem else Exit.OK,
        lanes=stopped,
        revoked=len(work.tokens),
        vault="not cleared" if work.vault_problem else "cleared",
    )


def _steps(work: Revocation, missed: list[str]) -> list[str]:
    again, steps = f"Run `sendless revoke {work.mailbox}` again", []
    if work.vault_problem:
        steps.append(f"Vault still holds its tokens. {work.vault_problem} {again} once that is put right.")
    if missed:
        steps.append(f"Not cleared: {', '.join(missed)}. {again} when they answer.")
    if steps and not work.tokens:
        steps.append("NOTHING WAS REVOKED. Remove the app at https://myaccount.google.com/connections now.")
    return [*steps, f"The way back: `sendless authorize {work.mailbox}`, then `sendless apply`."]
