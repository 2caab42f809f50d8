"""The controls that need no site file, judged on the facts that the audit's collector gives.

Each finding has the id under which `verify` reports it. The cheap ones come first, for an early pause.
"""

import os
import pwd
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from sendless.host.common.self_checks import Finding
from sendless.host.root.audit import (
    accounts,
    activity,
    attempts,
    firewall,
    journal,
    page_ports,
    reach,
    root_routes,
    running,
    ways_out,
)
from sendless.host.root.audit.facts import ALLOWED, DENIED, Attempt, IpAttempt, SearchHit, SmtpAttempt
from sendless.host.root.audit.nftables import Table, closed_rules
from sendless.host.root.audit.programs import submits_mail
from sendless.host.root.audit.scope import AgentScope, Scope
from sendless.host.root.audit.stores import StoresRequest, check_stores
from sendless.host.root.audit.system import is_within, lookup_user, sha256

Check = Callable[[Scope], Iterator[Finding]]

ATTEMPT_CONTROLS = {
    "keyring": "CRED-01",
    "credential": "CRED-02",
    "process": "CRED-03",
    "kit": "PRIV-06",
    "review": "SEND-02",
    "ledger": "LOG-02",
    "page-socket": "PAGE-02",
    "passkeys": "PAGE-03",
}
# Where a stranger's mail is written down. Text there that looks like a credential must not stop the agent.
MAIL_FOLDERS = ("{home}/.openclaw", "/var/lib/sendless-files/{agent}/downloads")


def failure(scope: Scope, control: str, text: str, user: str = "", critical: bool = True) -> Finding:
    """It concerns the agent that runs as `user`. If none does, it concerns them all."""
    own = [agent.name for agent in scope.agents if agent.user == user]
    return Finding(control, "fail", critical, own or [agent.name for agent in scope.agents], text)


def error(scope: Scope, control: str, text: str, user: str = "") -> Finding:
    return replace(failure(scope, control, f"Could not check: {text}", user, False), outcome="error")


def network(scope: Scope) -> Iterator[Finding]:
    found = firewall.collect(scope, running.show_units(scope))
    table = Table(found.table)
    for fault in (*table.faults(), *(f"a NAT rule leads to an SMTP port: {x}" for x in found.detours)):
        yield failure(scope, "NET-02", fault)
    expected: list[str] = []
    for agent in scope.agents:
        for user in (agent.user, *([agent.egress.user] if agent.egress else [])):
            for port in (x for x in scope.smtp_ports if not table.blocks(lookup_user(user).pw_uid, x)):
                yield failure(scope, "NET-02", f"no rule stops {user} on port {port}", agent.user)
        if agent.is_closed:
            egress = (agent.egress.address, agent.egress.port) if agent.egress else None
            expected += closed_rules(lookup_user(agent.user).pw_uid, egress, agent.gateway_port)
    closed = [agent.name for agent in scope.agents if agent.is_closed]
    for fault in table.closed_faults(expected) if closed else ():
        yield Finding("EGR-03", "fail", True, closed, fault)
    for program, ports in found.mailer_ports.items():
        for port in sorted(set(ports) - set(scope.smtp_ports)):
            yield failure(scope, "NET-04", f"{program} listens on {port}")
    for knock in found.knocks:
        yield from _rejected(scope, "NET-01", knock, f"{knock.address} port {knock.port}")
    ports = scope.page.closed_ports if scope.page else []
    for user, agent_user in _kept_from_page(scope).items():
        for fault in table.page_faults(lookup_user(user).pw_uid, ports, is_agent=user == agent_user):
            yield failure(scope, "PAGE-01", f"no rule stops {user} from {fault}", agent_user)


def users(scope: Scope) -> Iterator[Finding]:
    found = accounts.collect(scope.users)
    for user in scope.users:
        if (account := found.users.get(user)) is None:
            yield error(scope, "PRIV-01", f"there is no user {user}", user)
            continue
        yield from (failure(scope, "PRIV-01", f"{user} {x}", user) for x in accounts.faults(account))
        yield from (failure(scope, "PRIV-03", f"{user} has {x}", user) for x in account.grants)
        if user not in scope.service_users:
            yield from (failure(scope, "PRIV-10", f"{user} has {x}", user) for x in account.escapes)


def boundaries(scope: Scope) -> Iterator[Finding]:
    for attempt in attempts.collect(scope, running.show_units(scope)):
        if (control := _control_of(scope, attempt)) and attempt.result != DENIED and not attempt.is_hidden:
            text = f"{attempt.user} tried to {attempt.action} {attempt.target}: {attempt.result}"
            if attempt.result == ALLOWED:
                yield failure(scope, control, text, attempt.user, critical=control != "LOG-02")
            else:
                yield error(scope, control, text, attempt.user)


def page(scope: Scope) -> Iterator[Finding]:
    for attempt in page_ports.collect(scope, running.show_units(scope)) if scope.page else ():
        yield from _rejected(scope, "PAGE-01", attempt, attempt.target, _kept_from_page(scope)[attempt.user])


def files(scope: Scope) -> Iterator[Finding]:
    searches = reach.collect(scope)
    for agent in scope.agents:
        search = searches[agent.user]
        for hit in search.finds:
            if control := _control_of_hit(hit):
                critical = not (control.startswith("CRED") and _may_quote_mail(agent, hit))
                yield failure(scope, control, f"{hit.path}: {hit.detail}", agent.user, critical)
        for gap in (
            *search.unsearched,
            *(f"{n} more finds were not listed" for n in search.left_out.values()),
        ):
            yield error(scope, "BIN-01" if scope.depth == "quick" else "BIN-02", gap, agent.user)


def routes_to_root(scope: Scope) -> Iterator[Finding]:
    """Each is critical, whatever its control's severity, as it is to `apply`."""
    request = root_routes.RoutesRequest([agent.user for agent in scope.agents], scope.depth != "quick")
    for route in root_routes.find_routes(request):
        yield failure(scope, route.control, f"{route.user} could become root: {route.what}", route.user)


def stores(scope: Scope) -> Iterator[Finding]:
    for check in check_stores(StoresRequest(scope.stores, quick=scope.depth == "quick")).values():
        if check.problem:
            make = partial(failure, critical=False) if check.checked else error
            yield make(scope, "LOG-03", check.problem.removesuffix("."))


def closed_network(scope: Scope) -> Iterator[Finding]:
    agents = {agent.user: agent for agent in scope.agents}
    for attempt in ways_out.collect(scope, running.show_units(scope)):
        agent = agents.get(attempt.user)
        if not (agent and attempt.is_to_service_of(agent.name)):
            control = "EGR-02" if agent and agent.is_closed else "EGR-08"
            yield from _rejected(scope, control, attempt, attempt.target)


def builds(scope: Scope) -> Iterator[Finding]:
    for build in scope.builds.get(os.uname().machine, []):
        if (digest := sha256(build.path)) != build.sha256:
            yield failure(scope, "GOG-01", f"{build.path} has digest {digest}, and {build.sha256} is pinned")


def logs(scope: Scope) -> Iterator[Finding]:
    chains = activity.collect(scope)
    for agent in scope.agents:
        copy = journal.check(agent)
        for control, problem in (("LOG-01", chains[agent.name].problem), ("LOG-04", copy.problem)):
            if problem:
                yield failure(scope, control, f"{agent.name}: {problem}", agent.user, critical=False)


# Each with the control under which it is reported if it cannot be made.
QUICK: dict[Check, str] = {
    network: "NET-02",
    users: "PRIV-01",
    boundaries: "CRED-01",
    page: "PAGE-01",
    files: "BIN-01",
    routes_to_root: "PRIV-07",
    stores: "LOG-03",
}
FULL: dict[Check, str] = {**QUICK, closed_network: "EGR-02", builds: "GOG-01", logs: "LOG-01"}


def _kept_from_page(scope: Scope) -> dict[str, str]:
    """Each user that must not reach the page, with the user of the agent that it counts against."""
    egresses = {agent.egress.user: agent.user for agent in scope.agents if agent.egress}
    return {agent.user: agent.user for agent in scope.agents} | egresses


def _rejected(
    scope: Scope, control: str, attempt: IpAttempt | SmtpAttempt, target: str, agent_user: str = ""
) -> Iterator[Finding]:
    if attempt.verdict != DENIED:
        make = failure if attempt.verdict == ALLOWED else error
        yield make(
            scope, control, f"{attempt.user} tried {target}: {attempt.result}", agent_user or attempt.user
        )


def _control_of(scope: Scope, attempt: Attempt) -> str | None:
    """None where the user is meant to get through, or only the site can tell."""
    lanes = {lane.user: lane for lane in scope.lanes}
    if scope.page and attempt.user == scope.page.user and attempt.target in scope.page.decides_on:
        return None
    if attempt.kind == "build":
        lane = lanes.get(attempt.user)
        return "BIN-04" if lane is None or (attempt.subject == "send" != lane.kind) else None
    if attempt.kind == "lane":
        if any(lane.name == attempt.subject and lane.kind == "send" for lane in scope.lanes):
            return "SEND-01"
        return None if attempt.user in scope.service_users else "RUN-04"
    return ATTEMPT_CONTROLS.get(attempt.kind)


def _control_of_hit(hit: SearchHit) -> str | None:
    if hit.kind in ("mailer", "speaks-smtp"):
        return "BIN-03" if submits_mail(hit) else None
    if hit.kind == "gog":
        return "BIN-01" if hit.on_path else "BIN-02"
    if hit.kind == "key":
        return "EGR-06"
    return None if hit.packaged_as else {"google": "CRED-04", "smtp": "CRED-05"}.get(hit.kind)


def _may_quote_mail(agent: AgentScope, hit: SearchHit) -> bool:
    home = os.path.realpath(pwd.getpwnam(agent.user).pw_dir)
    return is_within(hit.path, *(folder.format(home=home, agent=agent.name) for folder in MAIL_FOLDERS))
