"""Collect a host's facts, section by section."""

import os
import platform
import pwd
import re
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from sendless.host.common import pause
from sendless.host.common.approvers import PAGE_USER
from sendless.host.common.timestamps import timestamp
from sendless.host.root.audit import (
    accounts,
    activity,
    attempts,
    builds,
    egress_probes,
    firewall,
    journal,
    listeners,
    live,
    nodes,
    page,
    page_ports,
    passkeys,
    reach,
    renderer,
    root_routes,
    running,
    unix_sockets,
    ways_out,
)
from sendless.host.root.audit.child import Child
from sendless.host.root.audit.disk_search import TIMEOUT_SECONDS
from sendless.host.root.audit.facts import FORMAT, Attempt, HostFacts, Machine, Route, Unit
from sendless.host.root.audit.scope import Scope
from sendless.host.root.audit.stores import StoresRequest, check_stores
from sendless.host.root.audit.system import CollectionError, collect_sections, read_text

Sections = dict[str, Callable[[], object]]  # what collects each field of the facts, in the order of running

# They are slow, need no other section and act as none of the kit's users, so each runs beside the rest.
INDEPENDENT_SECTIONS: dict[str, Callable[[Scope], object]] = {
    "builds": builds.collect,
    "vendor": nodes.compare_vendored_libraries,
    "openclaw": nodes.openclaw_digests,
}


@dataclass(frozen=True)
class CollectRequest:
    kit_version: str
    scopes: dict[str, Scope]  # by host. Only an exported collector has more than one.


def collect_facts(request: CollectRequest) -> HostFacts:
    scope = _scope_of_this_host(request.scopes)
    if os.geteuid() != 0:
        sys.exit(f"This has to run as root: sudo python3 -I {sys.argv[0]}")
    machine, now = _machine(scope), timestamp(time.time())
    facts = HostFacts(FORMAT, request.kit_version, scope.host, scope.digest, scope.depth, now, machine)
    scope = scope.with_homes(machine.homes)
    collect_sections(_first_sections(scope, facts), facts, facts.errors)
    with ExitStack() as stack:
        meanwhile = {}
        for name, collect in INDEPENDENT_SECTIONS.items():
            child = Child(partial(collect, scope), TIMEOUT_SECONDS, f"the check of {name}")
            meanwhile[name] = stack.enter_context(child).result
        collect_sections(_later_sections(scope, facts) | meanwhile, facts, facts.errors)
    return facts


def _scope_of_this_host(scopes: dict[str, Scope]) -> Scope:
    """The one named on the command line, or else the only one, or else the one with this host's name."""
    name = next(iter(sys.argv[1:] or (scopes if len(scopes) == 1 else [platform.node().split(".")[0]])))
    if name not in scopes:
        sys.exit(f"Say which host this is: sudo python3 -I {sys.argv[0]} {'|'.join(scopes)}")
    return scopes[name]


def _units(facts: HostFacts) -> dict[str, Unit]:
    if facts.units is None:
        raise CollectionError(facts.errors["units"])
    return facts.units


def _first_sections(scope: Scope, facts: HostFacts) -> Sections:
    """They must see the host before the audit has started anything on it."""
    users = [*scope.users, *scope.approvers, PAGE_USER]  # A host with no page must not have the last.
    return {
        "accounts": lambda: accounts.collect(users),
        "nodes": lambda: nodes.collect(scope),
        "units": lambda: running.collect_units(scope),
        # Before the attempts, which start processes as the kit's users and may activate a service.
        "processes": lambda: running.collect_processes(scope),
        "gateways": lambda: running.collect_gateways(scope, _units(facts)),
        "attempts": lambda: attempts.collect(scope, _units(facts)),
    }


def _later_sections(scope: Scope, facts: HostFacts) -> Sections:
    units = partial(_units, facts)

    def socket_attempts() -> list[Attempt]:
        if facts.reach is None:
            raise CollectionError(facts.errors["reach"])
        return unix_sockets.collect(scope, units(), facts.reach)

    def approver_routes() -> list[Route]:
        if (found := facts.accounts) is None:
            raise CollectionError(facts.errors["accounts"])
        logins = sorted(found.users.keys() & scope.approvers)
        return [route for login in logins for route in root_routes.routes_of(login, found)]

    return {
        "firewall": lambda: firewall.collect(scope, units()),
        "ip_attempts": lambda: ways_out.collect(scope, units()),
        "egress_answers": lambda: egress_probes.collect(scope, units()),
        "logs": lambda: activity.collect(scope),
        "journals": lambda: journal.collect(scope),
        "stores": lambda: check_stores(StoresRequest(scope.stores)),
        "listeners": lambda: listeners.collect(scope),
        "page_attempts": lambda: page_ports.collect(scope, units()),
        "page": lambda: scope.page and page.collect(scope.page, units()),
        "passkeys": lambda: scope.page and passkeys.collect(scope.page),
        "renderer": lambda: renderer.collect(scope, units()),
        "reach": lambda: reach.collect(scope),
        "socket_attempts": socket_attempts,
        "approver_routes": approver_routes,
        **({"live": lambda: live.collect(scope, units())} if scope.depth == "live" else {}),
    }


def _machine(scope: Scope) -> Machine:
    installed = re.search(r'"version":\s*"([\w.+-]{1,40})"', read_text(scope.manifest))
    users = {agent.user for agent in scope.agents}
    return Machine(
        hostname=platform.node(),
        system=platform.freedesktop_os_release().get("PRETTY_NAME", "Linux"),
        arch=platform.machine(),
        python=".".join(platform.python_version_tuple()[:2]),
        homes={x.pw_name: os.path.realpath(x.pw_dir) for x in pwd.getpwall() if x.pw_name in users},
        kit_version=installed[1] if installed else None,
        paused=[agent.name for agent in scope.agents if pause.is_paused(agent.name)],
    )
