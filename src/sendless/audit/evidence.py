"""What the controls evaluate: the facts from a host, and what the site says should be there."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from sendless.audit.services import ExpectedService, expected_services, service_users
from sendless.converge import resources
from sendless.errors import BadInput
from sendless.host.common import pause
from sendless.host.root.audit import facts
from sendless.roles import describe
from sendless.roles.scope import page_scope
from sendless.site.layout import Agent, Egress, Lane, Platform, Target
from sendless.site.model import Site

T = TypeVar("T")
R = TypeVar("R", bound=resources.Resource)


class MissingEvidence(Exception):
    """The collector could not get what a control needs."""


def parse_facts(document: object, source: object) -> facts.HostFacts:
    step = "Run the script from `sendless verify --export` again, and keep all that it prints."
    if not isinstance(document, dict) or document.get("format") != facts.FORMAT or "machine" not in document:
        raise BadInput(source, f"this is not the collector's output, format {facts.FORMAT}.", step)
    return validated(facts.HostFacts, document, source, step)


def validated(kind: type[T], document: object, source: object, step: str) -> T:
    # A file name need not be UTF-8.
    document = json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace"))
    try:
        return TypeAdapter(kind).validate_python(document)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise BadInput(source, f"the evidence is damaged at {key!a}.", step) from None


class Section(Generic[T]):
    """A descriptor for a field of `HostFacts`. It raises MissingEvidence if that was not collected."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, evidence: "Evidence", owner: type) -> T:
        value: T | None = getattr(evidence.collected, self.name)
        if value is None:
            default = f"the evidence has no {self.name} section"
            raise MissingEvidence(evidence.collected.errors.get(self.name, default))
        return value


@dataclass(frozen=True)
class Evidence:
    site: Site
    collected: facts.HostFacts
    earlier_heads: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # of the logs, by agent

    accounts = Section[facts.Accounts]("accounts")
    nodes = Section[dict[str, facts.Node]]("nodes")
    vendor = Section[facts.VendoredLibraries]("vendor")
    units = Section[dict[str, facts.Unit]]("units")
    processes = Section[list[facts.Process]]("processes")
    gateways = Section[dict[str, facts.Gateway]]("gateways")
    all_attempts = Section[list[facts.Attempt]]("attempts")
    firewall = Section[facts.Firewall]("firewall")
    ip_attempts = Section[list[facts.IpAttempt]]("ip_attempts")
    socket_attempts = Section[list[facts.Attempt]]("socket_attempts")
    egress_answers = Section[dict[str, dict[str, facts.ProbeAnswer]]]("egress_answers")
    builds = Section[dict[str, facts.BuildProbe]]("builds")
    searches = Section[dict[str, facts.SearchResult]]("reach")
    approver_routes = Section[list[facts.Route]]("approver_routes")
    logs = Section[dict[str, facts.LogCheck]]("logs")
    journals = Section[dict[str, facts.JournalCheck]]("journals")
    stores = Section[dict[str, facts.StoreCheck]]("stores")
    listeners = Section[dict[str, facts.Listener]]("listeners")
    renderer = Section[facts.Renderer]("renderer")
    page_attempts = Section[list[facts.IpAttempt]]("page_attempts")
    page = Section[facts.Page]("page")
    passkeys = Section[facts.Passkeys]("passkeys")
    openclaw = Section[dict[str, str]]("openclaw")
    live = Section[dict[str, dict[str, facts.LiveResponse]]]("live")

    def account(self, user: str) -> facts.Account:
        if user not in self.accounts.users:
            raise MissingEvidence(f"there is no user {user}")
        return self.accounts.users[user]

    def attempts(self, kind: str, by: Collection[str]) -> list[facts.Attempt]:
        return [attempt for attempt in self.all_attempts if attempt.kind == kind and attempt.user in by]

    @cached_property
    def target(self) -> Target:
        machine = self.collected.machine
        return Target(self.site, self.collected.host, Platform(machine.arch, machine.python, machine.homes))

    @cached_property
    def _resources(self) -> list[resources.Resource]:
        return list(describe(self.target))

    def expected(self, kind: type[R]) -> list[R]:
        """The resources of this kind that the site puts on the host. They never come from the host."""
        return [resource for resource in self._resources if isinstance(resource, kind)]

    @cached_property
    def paused_units(self) -> set[str]:
        conditions = {pause.unit_condition(agent) for agent in self.collected.machine.paused}
        files = self.expected(resources.File)
        return {basename(file.path) for file in files if conditions.intersection(file.content.splitlines())}

    @property
    def agents(self) -> tuple[Agent, ...]:
        return self.target.agents

    @property
    def lanes(self) -> tuple[Lane, ...]:
        return self.target.lanes

    @property
    def egresses(self) -> list[Egress]:
        return [agent.egress for agent in self.agents if agent.egress]

    @cached_property
    def services(self) -> dict[str, ExpectedService]:
        """By unit."""
        return {service.unit: service for service in expected_services(self.target)}

    @cached_property
    def service_users(self) -> list[str]:
        return service_users(self.target)

    @cached_property
    def page_callees(self) -> set[tuple[str, str]]:
        """The page's user, with each socket on which it decides or sends for an owner."""
        page = self.target.page
        return {(page.user, x) for x in page_scope(self.target, page).decides_on} if page else set()

    @property
    def agent_users(self) -> list[str]:
        return [agent.user for agent in self.agents]

    @property
    def users(self) -> list[str]:
        return [*self.agent_users, *self.service_users]
