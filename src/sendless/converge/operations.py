"""Carry out a plan with pyinfra. Each stage is one operation, and goes to the host as one command."""

import secrets
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, update_wrapper
from pathlib import Path
from typing import Any, Protocol, cast

from pyinfra import logger
from pyinfra.api.command import PyinfraCommand
from pyinfra.api.deploy import deploy
from pyinfra.api.exceptions import DeployError
from pyinfra.api.host import Host
from pyinfra.api.operation import operation
from pyinfra.context import host as current_host

from sendless.artifacts.wheels import wheels_for
from sendless.converge import preflight, root_guard, upload
from sendless.converge.change import Change, Stage
from sendless.converge.deploy_inputs import DeployInputs, gather_inputs
from sendless.converge.planner import Planner
from sendless.converge.resources import Resource
from sendless.converge.root_guard import RootGuard
from sendless.converge.snapshot import fetch_snapshot
from sendless.errors import SendlessError
from sendless.host.root.apply.facts import Snapshot
from sendless.host.root.apply.runner import EncodedStep, StepsRequest, run_steps
from sendless.host.root.apply.system import COMMAND_TIMEOUT
from sendless.site.layout import Platform, Target, agents_on
from sendless.site.load import load_site
from sendless.ssh import remote


@dataclass
class Run:
    """The state of one run on one host."""

    target: Target
    snapshot: Snapshot
    inputs: DeployInputs
    planner: Planner  # shared by the roles that a deploy calls one by one
    last_command_id: str
    guard: RootGuard
    done: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # that its steps had for the operator
    error: SendlessError | None = None


def start_run(
    host: Host,
    inputs: DeployInputs,
    *,
    installing: bool = False,
    guarded: bool = True,
    extra_scripts: dict[str, str] | None = None,
) -> Run:
    """Take the host's snapshot. If `installing`, refuse now whatever would make the run fail halfway.

    Only a run that takes tokens away may go unguarded, since a route to root is no reason to leave them.
    """
    agents = agents_on(inputs.site, host.name)
    scripts = {root_guard.SCRIPT: root_guard.script(agents)} if installing else {}
    snapshot = fetch_snapshot(host, agents, scripts | (extra_scripts or {}))
    homes = {agent.user: snapshot.users[agent.user].home for agent in agents if agent.user in snapshot.users}
    target = Target(inputs.site, host.name, Platform(snapshot.arch, snapshot.python, homes))
    guard = RootGuard(host, target, snapshot, inputs.operator, installing, guarded)
    if installing and not guard.must_stop_an_agent:  # No other objection may leave it running.
        preflight.check(host.name, snapshot, agents)
        if any((snapshot.arch, kind) not in inputs.builds for kind in target.builds):
            cause = f"it is {snapshot.arch}, and the site says that it is {target.settings.arch}."
            raise SendlessError(host.name, cause, f"Correct hosts.{host.name}.arch.")
        inputs = replace(inputs, wheels=wheels_for(snapshot.python, snapshot.arch, bool(target.page)))
    run = Run(target, snapshot, inputs, Planner(snapshot, inputs), snapshot.last_command_id, guard)
    host.connector_data["sendless_run"] = run
    return run


def current_run() -> Run:
    run: Run = current_host.connector_data["sendless_run"]
    return run


def this_host() -> Target:
    """Start a run from a deploy of your own. The host's data names the site file, as `sendless_site`."""
    with under_pyinfra() as (host, site_file):
        return start_run(host, _inputs_for(site_file), installing=True).target


@contextmanager
def under_pyinfra() -> Iterator[tuple[Host, Path]]:
    """The host and its site file, with the kit's errors as pyinfra prints them."""
    host = current_host.state.inventory.get_host(current_host.name)
    try:
        yield host, Path(host.data.sendless_site)
    except SendlessError as error:
        raise DeployError(str(error)) from None


@cache
def _inputs_for(site_file: Path) -> DeployInputs:
    site = load_site(site_file)
    return gather_inputs(site, tuple(site.hosts))


class Role(Protocol):
    """A pyinfra deploy that makes the resources of `describe` exist."""

    title: str
    describe: Callable[[Target], Iterable[Resource]]

    def __call__(self, target: Target) -> None: ...


def role(title: str) -> Callable[[Callable[[Target], Iterable[Resource]]], Role]:
    """Turn a function that says what should exist into a `Role`."""

    def decorate(describe: Callable[[Target], Iterable[Resource]]) -> Role:
        def ensure(target: Target) -> None:
            queue([Stage("converge", current_run().planner.ensure(describe(target)))])

        result = cast(Role, deploy(title)(update_wrapper(ensure, describe)))
        result.title, result.describe = title, describe
        return result

    return decorate


def queue(stages: Iterable[Stage]) -> None:
    """Add an operation for each stage to the current host."""
    if not current_run().guard.verdict.allowed:
        _refuse(name="Routes to root")
        return
    for stage in stages:
        # Now, so that a download that fails does so before the host has changed.
        contents = [x.content() if callable(x.content) else x.content for x in stage.changes]
        uploads = [content for content in contents if content is not None]
        _send_changes(changes=stage.changes, uploads=uploads, name=stage.name)


@operation()
def _refuse() -> Generator[PyinfraCommand, None, None]:
    """An operation, so that a dry run stops no agent."""
    yield _StepsCommand(current_run(), (), ())


@operation()
def _send_changes(
    changes: Sequence[Change], uploads: Sequence[bytes | Path]
) -> Generator[PyinfraCommand, None, None]:
    if changes:
        yield _StepsCommand(current_run(), changes, uploads)


class _StepsCommand(PyinfraCommand):
    def __init__(self, run: Run, changes: Sequence[Change], uploads: Sequence[bytes | Path]) -> None:
        super().__init__()
        self.run, self.changes, self.uploads = run, changes, uploads

    def __repr__(self) -> str:
        return "; ".join(change.summary for change in self.changes)

    def execute(self, state: Any, host: Host, connector_arguments: Any) -> bool:
        try:
            self._send(host)
        except SendlessError as error:
            self.run.error = error
            logger.error(str(error))
        return self.run.error is None

    def _send(self, host: Host) -> None:
        self.run.guard.enforce(any(change.secret for change in self.changes))
        steps = [EncodedStep.of(change.step) for change in self.changes]
        request = StepsRequest(steps, secrets.token_hex(8), self.run.last_command_id)
        result = remote.call(host, run_steps, request, upload.encode(self.uploads), timeout=COMMAND_TIMEOUT)
        self.run.last_command_id = request.command_id
        self.run.done += (change for change in self.changes[: result.done] if not change.quiet)
        self.run.notes += result.notes
        for note in result.notes:
            logger.warning(note)
        if result.problem:
            raise SendlessError(host.name, f"could not {self.changes[result.done].summary}: {result.problem}")
