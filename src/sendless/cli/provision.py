"""`plan` and `apply`."""

from collections.abc import Collection
from pathlib import Path

import click

from sendless.cli.common import json_option, limit_option, site_option, yes_option
from sendless.cli.outcomes import finish, side_by_side
from sendless.converge.deploy_inputs import gather
from sendless.site.load import load_site, select_hosts
from sendless.workflows import provision
from sendless.workflows.provision import WAITING, Outcome


@click.command()
@site_option
@limit_option
@json_option
@yes_option
def plan(site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Show what apply would change. Changes nothing."""
    site = load_site(site_file)
    supplies = gather(site, names := select_hosts(site, limit))
    outcomes = side_by_side(site, names, lambda host, _: provision.plan(host, supplies))
    finish(outcomes, as_json, most=None, closing=_next_step(outcomes.values()))


@click.command()
@site_option
@limit_option
@json_option
@yes_option
def apply(site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Make the hosts match the site. Safe to repeat, and to interrupt."""
    site = load_site(site_file)
    supplies = gather(site, names := select_hosts(site, limit))
    outcomes = side_by_side(site, names, lambda host, report: provision.apply(host, supplies, report))
    finish(outcomes, as_json, closing=_next_step(outcomes.values()))


def _next_step(outcomes: Collection[Outcome]) -> list[str]:
    statuses = {outcome.status for outcome in outcomes}
    if "pending" in statuses:
        return ["Next: sendless apply"]
    if any(WAITING in outcome.lanes.values() for outcome in outcomes):
        return ["Next: sendless authorize MAILBOX, then sendless apply"]
    return ["Next: sendless verify"] if "changed" in statuses else []
