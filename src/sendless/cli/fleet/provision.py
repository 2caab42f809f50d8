"""`plan` and `apply`."""

from collections.abc import Collection
from pathlib import Path

import click

from sendless.cli.common import json_option, limit_option, site_option, yes_option
from sendless.cli.fleet.outcomes import report_and_exit, run_on_hosts
from sendless.converge.deploy_inputs import gather_inputs
from sendless.site.load import load_site, select_hosts
from sendless.workflows import provision
from sendless.workflows.outcome import WAITING, Outcome


@click.command()
@site_option
@limit_option
@json_option
@yes_option
def plan(site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Show what apply would change. Changes nothing."""
    site = load_site(site_file)
    inputs = gather_inputs(site, names := select_hosts(site, limit))
    outcomes = run_on_hosts(site, names, lambda host, _: provision.plan(host, inputs))
    report_and_exit(outcomes, as_json, max_listed=None, next_steps=_next_step(outcomes.values()))


@click.command()
@site_option
@limit_option
@json_option
@yes_option
def apply(site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Make the hosts match the site. Safe to repeat, and to interrupt."""
    site = load_site(site_file)
    inputs = gather_inputs(site, names := select_hosts(site, limit))
    outcomes = run_on_hosts(site, names, lambda host, progress: provision.apply(host, inputs, progress))
    report_and_exit(outcomes, as_json, next_steps=_next_step(outcomes.values()))


def _next_step(outcomes: Collection[Outcome]) -> list[str]:
    statuses = {outcome.status for outcome in outcomes}
    if "pending" in statuses:
        return ["Next: sendless apply"]
    if any(WAITING in outcome.lanes.values() for outcome in outcomes):
        return ["Next: sendless authorize MAILBOX, then sendless apply"]
    return ["Next: sendless verify"] if "changed" in statuses else []
