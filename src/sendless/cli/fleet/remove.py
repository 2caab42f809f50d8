"""`sendless remove`."""

from dataclasses import replace
from pathlib import Path

import click

from sendless.cli.common import json_option, limit_option, site_option, yes_option
from sendless.cli.fleet.outcomes import report_and_exit, run_on_hosts
from sendless.cli.prompts import confirm
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.run import start_run
from sendless.deploys import remove as deploy
from sendless.roles import removal
from sendless.site.load import load_site, select_hosts
from sendless.ssh.connection import Connection
from sendless.workflows.execute import execute
from sendless.workflows.outcome import Outcome, Progress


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

    def work(host: Connection, progress: Progress) -> Outcome:
        run = start_run(host, DeployInputs(site))
        outcome = execute(run, deploy.plan(run, purge), progress)
        return replace(outcome, notes=list(removal.notes(run.snapshot, purge)))

    next_steps = ["The tokens in Vault still work. `sendless revoke MAILBOX` ends them."]
    report_and_exit(run_on_hosts(site, names, work), as_json, next_steps=next_steps)
