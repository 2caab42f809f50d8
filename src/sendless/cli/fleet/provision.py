"""`plan` and `apply`."""

from collections.abc import Collection
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import click

from sendless.cli.common import json_option, limit_option, site_option, yes_option
from sendless.cli.fleet.outcomes import report_and_exit, run_on_hosts
from sendless.converge.site_checks import check_site
from sendless.site.load import load_site, select_hosts
from sendless.ssh.connection import Connection
from sendless.workflows.outcome import WAITING, Outcome, Progress


@click.command()
@site_option
@limit_option
@json_option
@yes_option
def plan(site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Show what apply would change. Changes nothing."""
    outcomes = _run(site_file, limit, dry=True)
    report_and_exit(outcomes, as_json, max_listed=None, next_steps=_next_step(outcomes.values()))


@click.command()
@site_option
@limit_option
@json_option
@yes_option
def apply(site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Make the hosts match the site. Safe to repeat, and to interrupt."""
    outcomes = _run(site_file, limit, dry=False)
    report_and_exit(outcomes, as_json, next_steps=_next_step(outcomes.values()))


def _run(site_file: Path, limit: tuple[str, ...], *, dry: bool) -> dict[str, Outcome]:
    """The hosts connect and take their snapshots while the rest of the kit loads and reads its inputs."""
    site, inputs = load_site(site_file), Future[Any]()
    check_site(site, names := select_hosts(site, limit))

    def work(host: Connection, progress: Progress) -> Outcome:
        from sendless.workflows import provision

        if dry:
            return provision.plan(host, site, inputs.result)
        return provision.apply(host, site, inputs.result, progress)

    def meanwhile() -> None:
        import sendless.workflows.provision  # noqa: F401  The hosts need this first.
        from sendless.converge.deploy_inputs import gather_inputs

        inputs.set_result(gather_inputs(site, names))

    try:
        return run_on_hosts(site, names, work, meanwhile)
    finally:
        inputs.cancel()


def _next_step(outcomes: Collection[Outcome]) -> list[str]:
    statuses = {outcome.status for outcome in outcomes}
    if "pending" in statuses:
        return ["Next: sendless apply"]
    if any(WAITING in outcome.lanes.values() for outcome in outcomes):
        return ["Next: sendless authorize MAILBOX, then sendless apply"]
    return ["Next: sendless verify"] if "changed" in statuses else []
