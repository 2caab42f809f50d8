"""`plan` and `apply`, on one host."""

from collections.abc import Callable
from dataclasses import replace

from sendless.audit import post_apply_checks
from sendless.converge import takeover
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.run import Run, start_run
from sendless.converge.snapshot import fetch_snapshot
from sendless.deploys import provision as deploy
from sendless.errors import Exit, SendlessError
from sendless.site.layout import agents_on
from sendless.site.model import Site
from sendless.ssh import bundle, remote
from sendless.ssh.connection import Connection
from sendless.workflows.execute import execute
from sendless.workflows.outcome import WAITING, Outcome, Progress

Inputs = Callable[[], DeployInputs]  # Only what follows the snapshot waits for them.


def plan(host: Connection, site: Site, inputs: Inputs) -> Outcome:
    snapshot = fetch_snapshot(host, agents_on(site, host.name), installing=True)
    run = start_run(host, inputs(), snapshot, installing=True)
    stages = deploy.plan(run.target, run.snapshot, run.inputs)
    run.guard.preview(any(change.secret for stage in stages for change in stage.changes))
    changes = [change.summary for stage in stages for change in stage.changes if not change.quiet]
    return _with_lanes_and_notes(Outcome("pending" if changes else "unchanged", changes), run)


def apply(
    host: Connection, site: Site, inputs: Inputs, progress: Progress, then: Callable[[], list[str]] = list
) -> Outcome:
    """It ends with a few checks of what the kit does not own, which it reports and leaves alone.

    `then` runs before those, once the host matches the site, and returns the changes that it made.
    """
    checks = post_apply_checks.call(site, host.name)
    snapshot = fetch_snapshot(host, agents_on(site, host.name), installing=True, checks=checks)
    run = start_run(host, inputs(), snapshot, installing=True)
    outcome = replace(execute(run, deploy.plan(run.target, snapshot, run.inputs), progress), notes=run.notes)
    if outcome.error:
        return outcome
    if further := then():
        outcome = replace(outcome, status="changed", changes=[*outcome.changes, *further])
    outcome = _with_lanes_and_notes(outcome, run)
    try:
        # The checks ran with the snapshot too, and that result holds if nothing has changed since.
        output = None if outcome.changes else run.snapshot.extra_outputs["checks"]
        findings = post_apply_checks.findings(
            run.target, output or remote.run_script(host, bundle.script(*checks))
        )
    except SendlessError as error:
        findings = [error]
    if not findings:
        return outcome
    failed = any(finding.exit_code is Exit.FAILED for finding in findings)
    return replace(outcome, status="failed" if failed else "unreachable", error="\n".join(map(str, findings)))


def _with_lanes_and_notes(outcome: Outcome, run: Run) -> Outcome:
    lanes = {x.name: WAITING if run.inputs.lanes[x.name].waiting else "authorized" for x in run.target.lanes}
    notes = [*outcome.notes, *run.guard.notes(), *takeover.notes(run.target, run.snapshot)]
    return replace(outcome, lanes=lanes, notes=notes)
