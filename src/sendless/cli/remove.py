"""`sendless remove`."""

from dataclasses import replace
from pathlib import Path

import click
from pyinfra.api.host import Host

from sendless.cli.common import json_option, limit_option, site_option, yes_option
from sendless.cli.outcomes import finish, side_by_side
from sendless.cli.prompts import confirm
from sendless.converge import removal
from sendless.converge.deploy_inputs import Supplies
from sendless.converge.operations import begin_as_found
from sendless.deploys import remove as deploy
from sendless.site.load import load_site, select_hosts
from sendless.workflows.provision import Outcome, Report, carry_out


@click.command()
@site_option
@limit_option
@click.option("--purge", is_flag=True, help="Also delete ledgers, logs, and the homes that the kit made.")
@json_option
@yes_option
def remove(site_file: Path, limit: tuple[str, ...], purge: bool, as_json: bool, yes: bool) -> None:
    """Undo everything that the kit made on the hosts, and only that. Needs neither Vault nor the builds."""
    site = load_site(site_file)
    names = select_hosts(site, limit)
    data = ", with all ledgers, logs and agents' data" if purge else ""
    confirm(f"Remove sendless from {', '.join(names)}{data}?", yes)

    def work(host: Host, report: Report) -> Outcome:
        run = begin_as_found(host, Supplies(site))
        deploy.remove(purge)
        return replace(carry_out(host, run, report), notes=list(removal.left(run.differ.found, purge)))

    closing = ["The tokens in Vault still work. `sendless revoke MAILBOX` ends them."]
    finish(side_by_side(site, names, work), as_json, closing=closing)
