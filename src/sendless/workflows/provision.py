"""`plan` and `apply`, on one host."""

from collections.abc import Callable
from dataclasses import replace

from pyinfra.api.host import Host

from sendless.audit import post_apply_checks
from sendless.converge import takeover
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.operations import Run, start_run
from sendless.deploys import provision as deploy
from sendless.errors import Exit, SendlessError
from sendless.ssh import remote
from sendless.workflows.outcome import WAITING, Outcome, Progress, execute


def plan(host: Host, inputs: DeployInputs) -> Outcome:
    run = start_run(host, inputs, installing=True)
    stages = deploy.plan(run.target, run.snapshot, run.inputs)
    run.guard.preview(any(change.secret for stage in stages for change in stage.changes))
    changes = [change.summary for stage in stages for change in stage.changes if not change.quiet]
    return _with_lanes_and_notes(Outcome("pending" if changes else "unchanged", changes), run)


def apply(
    host: Host, inputs: DeployInputs, progress: Progress, then: Callable[[], list[str]] = list
) -> Outcome:
    """It ends with a few checks of what the kit does not own, which it reports and leaves alone.

    `then` runs before those, once the host matches the site, and returns the changes that it made.
    """
    checks = post_apply_checks.script(inputs.site, host.name)
    run = start_run(host, inputs, installing=True, extra_scripts={"checks": checks})
    deploy.provision(run.target)
    outcome = replace(execute(host, run, progress), notes=run.notes)
    if outcome.error:
        return outcome
    if further := then():
        outcome = replace(outcome, status="changed", changes=[*outcome.changes, *further])
    outcome = _with_lanes_and_notes(outcome, run)
    try:
        # The checks ran with the snapshot too, and that result holds if nothing has changed since.
        output = None if outcome.changes else run.snapshot.extra_outputs["checks"]
        findings = post_apply_checks.findings(run.target, output or remote.run_script(host, checks))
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
