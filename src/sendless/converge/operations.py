"""Carry out a plan with pyinfra. Each stage is one operation, and goes to the host as one command."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pyinfra import logger
from pyinfra.api.command import PyinfraCommand
from pyinfra.api.config import Config
from pyinfra.api.deploy import deploy
from pyinfra.api.exceptions import DeployError
from pyinfra.api.host import Host
from pyinfra.api.inventory import Inventory
from pyinfra.api.operation import operation
from pyinfra.api.operations import run_host_op
from pyinfra.api.state import State
from pyinfra.context import ctx_host, ctx_state
from pyinfra.context import host as current_host

from sendless.converge.change import Change, Stage
from sendless.converge.deploy_inputs import DeployInputs, gather_inputs
from sendless.converge.resources import Resource
from sendless.converge.run import Run, start_run
from sendless.converge.upload import Upload
from sendless.errors import SendlessError
from sendless.site.layout import Target
from sendless.site.load import load_site
from sendless.ssh.connector import connection_of

_CURRENT_STATE = threading.Lock()  # pyinfra has one for all threads


def this_host() -> Target:
    """Start a run from a deploy of your own. The host's data names the site file, as `sendless_site`."""
    with under_pyinfra() as (host, site_file):
        run = start_run(connection_of(host), _inputs_for(site_file), installing=True)
    host.connector_data["sendless_run"] = run
    return run.target


def current_run() -> Run:
    run: Run = current_host.connector_data["sendless_run"]
    return run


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


def ensure(title: str, resources: Iterable[Resource], **arguments: Any) -> None:
    """One role's part of the current run."""
    run = current_run()
    deploy(title)(queue)(run=run, stages=[Stage("converge", run.planner.ensure(resources))], **arguments)


def queue(run: Run, stages: Iterable[Stage]) -> None:
    """Add an operation for each stage to the current host."""
    _queue(_commands(run, stages))


def carry_out(run: Run, stages: Iterable[Stage], progress: Callable[[str], None]) -> None:
    """What pyinfra's own command does with a deploy. The first error ends it, and is left in `run`."""
    commands = _commands(run, stages)
    with _CURRENT_STATE:
        logger.disabled = True
        state = State(Inventory(([run.host.name], {})), Config(), check_for_changes=False)
        (host,) = state.inventory
        state.activate_host(host)
        with ctx_state.use(state), ctx_host.use(host):
            _queue(commands)
    for queued, command in zip(host.op_hash_order, commands, strict=True):
        before = len(run.done)
        with ctx_host.use(host):
            if not run_host_op(state, host, queued):
                return
        if count := len(run.done) - before:
            progress(f"{command.name}: {count} {'change' if count == 1 else 'changes'}")


class _StepsCommand(PyinfraCommand):
    def __init__(self, run: Run, name: str, changes: Sequence[Change]) -> None:
        super().__init__()
        self.run, self.name, self.changes = run, name, changes
        # Now, so that a download that fails does so before the host has changed.
        contents = [x.content() if callable(x.content) else x.content for x in changes]
        self.upload = Upload(content for content in contents if content is not None)

    def __repr__(self) -> str:
        return "; ".join(change.summary for change in self.changes)

    def execute(self, state: Any, host: Host, connector_arguments: Any) -> bool:
        noted = len(self.run.notes)
        try:
            self.run.send(self.changes, self.upload)
        except SendlessError as error:
            self.run.error = error
            logger.error(str(error))
        for note in self.run.notes[noted:]:
            logger.warning(note)
        return self.run.error is None


def _commands(run: Run, stages: Iterable[Stage]) -> list[_StepsCommand]:
    """A refusal is an operation too, so that a dry run stops no agent."""
    if not run.guard.verdict.allowed:
        return [_StepsCommand(run, "Routes to root", ())]
    return [_StepsCommand(run, stage.name, stage.changes) for stage in stages]


def _queue(commands: Iterable[_StepsCommand]) -> None:
    for command in commands:
        _send(command=command, name=command.name)


@operation()
def _send(command: _StepsCommand) -> Generator[PyinfraCommand, None, None]:
    if command.changes or not command.run.guard.verdict.allowed:
        yield command
