"""What the controls judge: the facts from a host, beside what the site says should be there."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from sendless import __version__
from sendless.converge import resources
from sendless.errors import BadInput
from sendless.host.common import pause
from sendless.host.root.audit import facts
from sendless.host.root.audit.facts import Collected
from sendless.roles import describe
from sendless.site.layout import Agent, Lane, Platform, Target
from sendless.site.model import Site

T = TypeVar("T")
R = TypeVar("R", bound=resources.Resource)


class Missing(Exception):
    """The collector could not get what a control needs."""


def parse(document: object, place: object) -> Collected:
    again = "Run the script from `sendless verify --export` again, and keep all that it prints."
    if not isinstance(document, dict) or document.get("format") != facts.FORMAT or "machine" not in document:
        raise BadInput(place, f"this is not the collector's output, format {facts.FORMAT}.", again)
    try:
        return TypeAdapter(Collected).validate_python(document)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise BadInput(place, f"the evidence is damaged at {key!a}.", again) from None


@dataclass(frozen=True)
class Evidence:
    site: Site
    collected: Collected
    heads: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # of the logs, in an earlier report

    @cached_property
    def target(self) -> Target:
        machine = self.collected.machine
        return Target(self.site, self.collected.host, Platform(machine.arch, machine.python, machine.homes))

    @property
    def agents(self) -> tuple[Agent, ...]:
        return self.target.agents

    @property
    def lanes(self) -> tuple[Lane, ...]:
        return self.target.lanes

    @cached_property
    def _described(self) -> list[resources.Resource]:
        return list(describe(self.target))

    def wanted(self, kind: type[R]) -> list[R]:
        """What the site puts on this host. It never comes from the host."""
        return [resource for resource in self._described if isinstance(resource, kind)]

    @property
    def other_version(self) -> str | None:
        installed = self.collected.machine.kit_version
        return None if installed == __version__ else installed

    def _section(self, name: str, value: T | None) -> T:
        if value is None:
            raise Missing(self.collected.errors.get(name, f"the evidence has no {name} section"))
        return value

    @property
    def accounts(self) -> facts.Accounts:
        return self._section("accounts", self.collected.accounts)

    @property
    def nodes(self) -> dict[str, facts.Node]:
        return self._section("nodes", self.collected.nodes)

    @property
    def vendor(self) -> facts.Vendor:
        return self._section("vendor", self.collected.vendor)

    @property
    def units(self) -> dict[str, facts.Unit]:
        return self._section("units", self.collected.units)

    @property
    def processes(self) -> list[facts.Process]:
        return self._section("processes", self.collected.processes)

    @property
    def gateways(self) -> dict[str, facts.Gateway]:
        return self._section("gateways", self.collected.gateways)

    @property
    def firewall(self) -> facts.Firewall:
        return self._section("firewall", self.collected.firewall)

    @property
    def builds(self) -> dict[str, facts.BuildProbe]:
        return self._section("builds", self.collected.builds)

    @property
    def logs(self) -> dict[str, facts.Chain]:
        return self._section("logs", self.collected.logs)

    @property
    def listeners(self) -> dict[str, facts.Listener]:
        return self._section("listeners", self.collected.listeners)

    @property
    def openclaw(self) -> dict[str, str]:
        return self._section("openclaw", self.collected.openclaw)

    @cached_property
    def paused_units(self) -> set[str]:
        lines = {pause.condition(agent) for agent in self.collected.machine.paused}
        files = self.wanted(resources.File)
        return {basename(file.path) for file in files if lines.intersection(file.content.splitlines())}

    @property
    def live(self) -> dict[str, dict[str, facts.Answer]]:
        return self._section("live", self.collected.live)

    def account(self, user: str) -> facts.Account:
        if user not in self.accounts.users:
            raise Missing(f"there is no user {user}")
        return self.accounts.users[user]

    def reach(self, agent: Agent) -> facts.Reach:
        return self._section("reach", self.collected.reach)[agent.user]

    def attempts(self, kind: str, by: Collection[str]) -> list[facts.Attempt]:
        tried = self._section("attempts", self.collected.attempts)
        return [attempt for attempt in tried if attempt.kind == kind and attempt.user in by]

    @property
    def agent_users(self) -> list[str]:
        return [agent.user for agent in self.agents]

    @property
    def service_users(self) -> list[str]:
        return [*(agent.gate_user for agent in self.agents), *(lane.user for lane in self.lanes)]

    @property
    def users(self) -> list[str]:
        return [*self.agent_users, *self.service_users]
