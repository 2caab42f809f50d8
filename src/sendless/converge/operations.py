"""The kit's pyinfra operations. A role's changes come from the snapshot and go out as one command."""

import json
import secrets
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, cast

from pyinfra import logger
from pyinfra.api.command import PyinfraCommand
from pyinfra.api.deploy import deploy
from pyinfra.api.exceptions import DeployError
from pyinfra.api.host import Host
from pyinfra.api.operation import operation
from pyinfra.context import host as host_in_hand

from sendless.artifacts.wheels import fetch_wheels
from sendless.converge import snapshot
from sendless.converge.change import Change
from sendless.converge.deploy_inputs import Supplies, gather
from sendless.converge.diff import Differ
from sendless.converge.packing import packed
from sendless.converge.resources import Resource
from sendless.converge.snapshot import Snapshot
from sendless.errors import SendlessError
from sendless.site import layout
from sendless.site.layout import Target
from sendless.site.load import load_site
from sendless.ssh import bundle, fleet

ROLE_SECONDS = 1200

P = ParamSpec("P")


@dataclass
class Run:
    """What one run knows about one host."""

    target: Target
    differ: Differ
    last_command: str  # on the host, as far as this run knows
    planned: list[Change] = field(default_factory=list)
    done: list[Change] = field(default_factory=list)
    error: SendlessError | None = None


def begin(host: Host, supplies: Supplies, beside: str = "") -> Run:
    """Take the host's snapshot, and refuse now whatever would make the run fail halfway."""
    agents = layout.agents_on(supplies.site, host.name)
    found = snapshot.take(host, agents, beside)
    snapshot.preflight(host.name, found, agents)
    target = Target(supplies.site, host.name, found.platform(agents))
    for kind in target.builds:
        if (found.arch, kind) not in supplies.builds:
            cause = f"it is {found.arch}, and the site says that it is {target.settings.arch}."
            raise SendlessError(host.name, cause, f"Correct hosts.{host.name}.arch.")
    return _attach(host, found, supplies, fetch_wheels(found.python, found.arch))


def begin_as_found(host: Host, supplies: Supplies) -> Run:
    """Begin a run that installs nothing, and so asks nothing of the host."""
    return _attach(host, snapshot.take(host, layout.agents_on(supplies.site, host.name)), supplies, {})


def _attach(host: Host, found: Snapshot, supplies: Supplies, wheels: dict[Path, str]) -> Run:
    target = Target(supplies.site, host.name, found.platform(layout.agents_on(supplies.site, host.name)))
    run = host.connector_data["sendless_run"] = Run(target, Differ(found, supplies, wheels), found.last_run)
    return run


def this_host() -> Target:
    """Begin a run from a deploy of your own. The host's data names the site file, as `sendless_site`."""
    with under_pyinfra() as (host, site_file):
        return begin(host, _supplies(site_file)).target


@contextmanager
def under_pyinfra() -> Iterator[tuple[Host, Path]]:
    """The host and its site file, with the kit's errors as pyinfra prints them."""
    host = host_in_hand.state.inventory.get_host(host_in_hand.name)
    try:
        yield host, Path(host.data.sendless_site)
    except SendlessError as error:
        raise DeployError(str(error)) from None


@cache
def _supplies(site_file: Path) -> Supplies:
    site = load_site(site_file)
    return gather(site, tuple(site.hosts))


def role(name: str) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """pyinfra's `@deploy`, whose own type would put pyinfra's arguments ahead of the role's."""
    return cast(Any, deploy(name))  # type: ignore[no-any-return]


def ensure(resources: Iterable[Resource]) -> None:
    """Make these exist as described."""
    differ = current().differ
    make([change for resource in resources for change in differ.changes(resource)])


def tidy(decide: Callable[[Snapshot], Iterable[Change]]) -> None:
    """Deal with what exists and is not described."""
    make(decide(current().differ.found))


def make(changes: Iterable[Change]) -> None:
    """Send these to the host as one command."""
    run, changes = current(), list(changes)
    run.differ.stale.update(unit for change in changes for unit in change.restarts)
    run.planned += (change for change in changes if not change.quiet)
    _change(changes=changes, name="converge")


def current() -> Run:
    run: Run = host_in_hand.connector_data["sendless_run"]
    return run


@operation()
def _change(changes: Sequence[Change]) -> Generator[PyinfraCommand, None, None]:
    if changes:
        yield _Send(current(), changes)


class _Send(PyinfraCommand):
    def __init__(self, run: Run, changes: Sequence[Change]) -> None:
        super().__init__()
        self.run, self.changes = run, changes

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
        lines = [json.dumps([change.step for change in self.changes])]
        lines += packed([change.content for change in self.changes if change.content is not None])
        turn = {"id": secrets.token_hex(8), "follows": self.run.last_command}
        program = bundle.program("sendless.host.root.apply.steps", turn)
        answer = fleet.run(host, program, lines, seconds=ROLE_SECONDS)
        self.run.last_command = turn["id"]
        self.run.done += (change for change in self.changes[: answer["done"]] if not change.quiet)
        if answer["problem"]:
            raise SendlessError(
                host.name, f"could not {self.changes[answer['done']].summary}: {answer['problem']}"
            )
