"""Run a deploy on one host, and say how it went."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from pyinfra.api.host import Host
from pyinfra.api.operations import run_host_op

from sendless.audit import post_apply_checks
from sendless.converge import takeover
from sendless.converge.deploy_inputs import Supplies
from sendless.converge.operations import Run, begin
from sendless.deploys.provision import provision
from sendless.errors import Exit, Interrupted, SendlessError, Unreachable
from sendless.ssh import fleet

Status = Literal["unchanged", "pending", "changed", "failed", "unreachable", "interrupted", "skipped"]
Report = Callable[[str], None]
WAITING = "waiting for authorization"


@dataclass(frozen=True)
class Outcome:
    status: Status
    changes: list[str] = field(default_factory=list)
    lanes: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, result: "Outcome | SendlessError") -> "Outcome":
        if isinstance(result, Outcome):
            return result
        kinds: dict[type, Status] = {Unreachable: "unreachable", Interrupted: "interrupted"}
        return cls(kinds.get(type(result), "failed"), error=str(result))

    @property
    def exit_code(self) -> Exit:
        if self.status in ("unreachable", "interrupted", "skipped"):
            return Exit.INCOMPLETE
        return Exit.FAILED if self.status == "failed" else Exit.OK


def plan(host: Host, supplies: Supplies) -> Outcome:
    run = begin(host, supplies)
    provision(run.target)
    changes = [change.summary for change in run.planned]
    return _about_the_host(Outcome("pending" if changes else "unchanged", changes), run)


def apply(host: Host, supplies: Supplies, report: Report) -> Outcome:
    """It ends with a look at what the kit does not own, which it reports and leaves alone."""
    look = post_apply_checks.script(supplies.site, host.name)
    run = begin(host, supplies, beside=look)
    provision(run.target)
    outcome = carry_out(host, run, report)
    if outcome.error:
        return outcome
    outcome = _about_the_host(outcome, run)
    try:
        still_true = None if outcome.changes else run.differ.found.beside
        findings = post_apply_checks.findings(run.target, still_true or fleet.run(host, look))
    except SendlessError as error:
        findings = [error]
    if not findings:
        return outcome
    failed = any(finding.exit_code is Exit.FAILED for finding in findings)
    return replace(outcome, status="failed" if failed else "unreachable", error="\n".join(map(str, findings)))


def carry_out(host: Host, run: Run, report: Report) -> Outcome:
    """Send the operations that a deploy has queued, one role after another."""
    for operation in host.op_hash_order:
        before = len(run.done)
        run_host_op(host.state, host, operation)
        if run.error:
            return replace(Outcome.of(run.error), changes=[change.summary for change in run.done])
        if made := len(run.done) - before:
            (name,) = host.state.get_op_meta(operation).names
            report(f"{name.partition(' | ')[0]}: {made} {'change' if made == 1 else 'changes'}")
    changes = [change.summary for change in run.done]
    return Outcome("changed" if changes else "unchanged", changes)


def _about_the_host(outcome: Outcome, run: Run) -> Outcome:
    secrets = run.differ.supplies.lanes
    lanes = {x.name: "authorized" if secrets[x.name].refresh_token else WAITING for x in run.target.lanes}
    return replace(outcome, lanes=lanes, notes=list(takeover.notes(run.target, run.differ.found)))
