"""`plan` and `apply`."""

from collections.abc import Callable, Collection
from concurrent.futures import Future
from pathlib import Path

import click

from sendless.artifacts.gog.fetch import with_binary_digests
from sendless.cli.common import json_option, limit_option, site_option, yes_option
from sendless.cli.fleet.outcomes import report_and_exit, run_on_hosts
from sendless.converge.deploy_inputs import DeployInputs, gather_inputs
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
    outcomes = _run(site_file, limit, lambda host, site, inputs, _: provision.plan(host, site, inputs))
    report_and_exit(outcomes, as_json, max_listed=None, next_steps=_next_step(outcomes.values()))


@click.command()
@site_option
@limit_option
@json_option
@yes_option
def apply(site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Make the hosts match the site. Safe to repeat, and to interrupt."""
    outcomes = _run(site_file, limit, provision.apply)
    report_and_exit(outcomes, as_json, next_steps=_next_step(outcomes.values()))


def _run(site_file: Path, limit: tuple[str, ...], work: Callable[..., Outcome]) -> dict[str, Outcome]:
    """The builds and secrets are gathered while the hosts connect and take their snapshots."""
    site, inputs = with_binary_digests(load_site(site_file)), Future[DeployInputs]()
    names = select_hosts(site, limit)
    try:
        return run_on_hosts(
            site,
            names,
            lambda host, progress: work(host, site, inputs.result, progress),
            meanwhile=lambda: inputs.set_result(gather_inputs(site, names)),
        )
    finally:
        inputs.cancel()


def _next_step(outcomes: Collection[Outcome]) -> list[str]:
    statuses = {outcome.status for outcome in outcomes}
    if "pending" in statuses:
        return ["Next: sendless apply"]
    if any(WAITING in outcome.lanes.values() for outcome in outcomes):
        return ["Next: sendless authorize MAILBOX, then sendless apply"]
    return ["Next: sendless verify"] if "changed" in statuses else []
