"""One run on one host: its snapshot, and the sending of its changes."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sendless.artifacts.wheels import wheels_for
from sendless.converge import preflight
from sendless.converge.change import Change
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.planner import Planner
from sendless.converge.root_guard import RootGuard
from sendless.converge.snapshot import fetch_snapshot
from sendless.converge.upload import Upload
from sendless.errors import SendlessError
from sendless.host.root.apply.facts import Snapshot
from sendless.host.root.apply.runner import EncodedStep, StepsRequest, run_steps
from sendless.host.root.apply.system import COMMAND_TIMEOUT
from sendless.site.layout import Platform, Target, agents_on
from sendless.ssh import remote
from sendless.ssh.connection import Connection


@dataclass
class Run:
    """The state of one run on one host."""

    host: Connection
    target: Target
    snapshot: Snapshot
    inputs: DeployInputs
    planner: Planner  # shared by the roles that a deploy calls one by one
    last_command_id: str
    guard: RootGuard
    done: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # that its steps had for the operator
    error: SendlessError | None = None

    def send(self, changes: Sequence[Change], upload: Upload) -> None:
        """As one command."""
        self.guard.enforce(any(change.secret for change in changes))
        steps = [EncodedStep.of(change.step) for change in changes]
        modules = sorted({step.module for step in steps})
        request = StepsRequest(steps, secrets.token_hex(8), self.last_command_id)
        result = remote.call(self.host, run_steps, request, upload, timeout=COMMAND_TIMEOUT, modules=modules)
        self.last_command_id = request.command_id
        self.done += (change for change in changes[: result.done] if not change.quiet)
        self.notes += result.notes
        if result.problem:
            raise SendlessError(self.host.name, f"could not {changes[result.done].summary}: {result.problem}")


def start_run(
    host: Connection,
    inputs: DeployInputs,
    snapshot: Snapshot | None = None,
    *,
    installing: bool = False,
    guarded: bool = True,
) -> Run:
    """Take the host's snapshot, unless given it. If `installing`, refuse now whatever would fail halfway.

    Only a run that takes tokens away may go unguarded, since a route to root is no reason to leave them.
    """
    agents = agents_on(inputs.site, host.name)
    snapshot = snapshot or fetch_snapshot(host, agents, installing)
    homes = {agent.user: snapshot.users[agent.user].home for agent in agents if agent.user in snapshot.users}
    target = Target(inputs.site, host.name, Platform(snapshot.arch, snapshot.python, homes))
    guard = RootGuard(host, target, snapshot, inputs.operator, installing, guarded)
    if installing and not guard.must_stop_an_agent:  # No other objection may leave it running.
        preflight.check(host.name, snapshot, agents)
        if any((snapshot.arch, kind) not in inputs.builds for kind in target.builds):
            cause = f"it is {snapshot.arch}, and the site says that it is {target.settings.arch}."
            raise SendlessError(host.name, cause, f"Correct hosts.{host.name}.arch.")
        inputs = replace(inputs, wheels=wheels_for(snapshot.python, snapshot.arch, bool(target.page)))
    return Run(host, target, snapshot, inputs, Planner(snapshot, inputs), snapshot.last_command_id, guard)
