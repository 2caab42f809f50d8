"""The state of a site's hosts, compared with what Vault holds."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sendless.converge.planner import credential_text
from sendless.credentials import page_certificate
from sendless.credentials.certificate import KeyPair
from sendless.credentials.vault.secrets import SecretReader, token_path
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput, Exit, SendlessError
from sendless.host.common import self_checks, stores
from sendless.host.common.self_checks import Finding
from sendless.host.root.apply.self_check_state import RecheckRequest, SelfCheckState, recheck
from sendless.host.root.apply.status import (
    AgentQuery,
    AgentStatus,
    HostStatus,
    LaneQuery,
    LaneStatus,
    PageQuery,
    PageStatus,
    StatusRequest,
    read_status,
)
from sendless.host.root.audit.facts import StoreCheck
from sendless.host.root.audit.stores import TIMEOUT_SECONDS, StoresRequest, check_stores
from sendless.roles import services
from sendless.roles.services import schedule, self_check
from sendless.site import layout
from sendless.site.layout import Agent, Lane, Target
from sendless.site.model import Site
from sendless.ssh import fleet, remote
from sendless.ssh.connection import Connection
from sendless.workflows.gate_command import gate_command

FORMAT = 1
Status = dict[str, Any]  # as `status --json` prints it
QUEUES = ("held", "approvals", "escalations", "held_sends")
HEALTH = {
    None: "ok",
    "waiting": "waiting",
    "expired": "expired",
    "down": "down",
    "scopes": "wrong scopes",
    "undecryptable": "undecryptable",
}
StoreChecks = dict[str, StoreCheck]  # by path
CERTIFICATE_WARNING = timedelta(days=14)


class Certificate(NamedTuple):
    """How a page's certificate in Vault stands."""

    health: str = "ok"
    problem: str | None = None
    sha256: str | None = None  # of the credential that `apply` would deliver


def site_status(site: Site, names: Sequence[str], rechecking: bool = False) -> Status:
    def read(host: Connection) -> tuple[HostStatus, StoreChecks]:
        target = Target(site, host.name)
        if rechecking:
            run_self_checks(host, target)
        checks = remote.call(host, check_stores, StoresRequest(target.stores), timeout=TIMEOUT_SECONDS)
        return remote.call(host, read_status, _request(target, checks), timeout=300), checks

    vault_problem = None
    certificates: dict[str, Certificate] = {}
    try:
        store = Store.connect(site)
        lanes = {lane for name in names for lane in layout.lanes_on(site, name)}
        stored = {lane.name: _in_vault(site, store, lane) for lane in lanes}
        certificates = {name: _certificate(store, Target(site, name)) for name in names}
    except SendlessError as error:
        stored, vault_problem = {}, str(error)
    answers = fleet.each_host(site, names, read)
    hosts = {
        name: _host(Target(site, name), found, stored, certificates.get(name))
        for name, found in answers.items()
    }
    return {"format": FORMAT, "vault_problem": vault_problem, "hosts": hosts}


def run_self_checks(host: Connection, target: Target, agent: str | None = None) -> list[Finding]:
    """With `agent`, only those that last found it in danger. Returns what they still find."""
    request = RecheckRequest(self_check.queries(target), agent)
    return remote.call(host, recheck, request, timeout=sum(self_checks.TIMEOUT_SECONDS.values()) + 60)


def exit_code(status: Status) -> Exit:
    """A pause, a wait for consent and a held attempt are states, not failures."""
    hosts = status["hosts"].values()
    lanes = (lane["health"] for host in hosts for lane in host["lanes"].values())
    agents = (agent["health"] for host in hosts for agent in host["agents"].values())
    checks = {check["health"] for host in hosts for check in host["self_checks"].values()}
    pages = {host["page"]["health"] for host in hosts if host["page"]} - {
        "unknown"
    }  # which has its cause below
    if {*lanes, *agents, *pages} - {"ok", "waiting", "paused"} or checks & {"fail", "stopped"}:
        return Exit.FAILED
    if any(failing_routines(agent) for host in hosts for agent in host["agents"].values()):
        return Exit.FAILED
    unknown = status["vault_problem"] or "incomplete" in checks or any(host["problem"] for host in hosts)
    return Exit.INCOMPLETE if unknown else Exit.OK


def failing_routines(agent: Status) -> Status:
    """By name. Those of a paused agent are meant to be stopped."""
    return {name: x for name, x in agent["routines"].items() if x["problem"] and not agent["paused"]}


def _request(target: Target, checks: StoreChecks) -> StatusRequest:
    declared = services.on(target)

    def query(agent: Agent) -> AgentQuery:
        units = (unit for service in declared if service.agent == agent.name for unit in service.active_units)
        # An older gate would answer by making the lost store anew.
        queues = (
            None if any(checks[str(x.path)].damaged for x in agent.stores) else gate_command(agent, "held")
        )
        holder = agent.listener or agent.egress
        return AgentQuery(
            tuple(units), queues, holder.credential if holder else None, schedule.queries(agent)
        )

    lanes = {lane.name: LaneQuery(lane.credential, lane.socket) for lane in target.lanes}
    agents = {agent.name: query(agent) for agent in target.agents}
    checkers = self_check.queries(target)
    return StatusRequest(
        layout.MANIFEST, lanes, agents, layout.RENDERER_SOCKET, checkers, _page_query(target)
    )


def _page_query(target: Target) -> PageQuery | None:
    if not (page := target.page):
        return None
    key = None if page.settings.behind_proxy else page.credential
    return PageQuery((page.service, page.socket_unit, page.helper_service), key)


def _certificate(store: Store, target: Target) -> Certificate:
    if not target.page or target.page.settings.behind_proxy:
        return Certificate()
    try:
        pair = page_certificate.stored_pair(store, target.name, target.page.settings)
    except BadInput as error:
        return Certificate("failing", str(error))
    return judge_certificate(target.name, pair, datetime.now(UTC))


def judge_certificate(host: str, pair: KeyPair, now: datetime) -> Certificate:
    end = pair.chain[0].not_valid_after_utc
    step = f"Run `sendless certificate {host} FILE --key FILE` with a new one, and then `sendless apply`."
    if now > end:
        return Certificate("expired", f"Its certificate expired on {end:%Y-%m-%d}. {step}")
    if now + CERTIFICATE_WARNING > end:
        return Certificate("expiring", f"Its certificate expires on {end:%Y-%m-%d}. {step}")
    return Certificate(sha256=hashlib.sha256(pair.pem.encode()).hexdigest())


def _in_vault(site: Site, store: Store, lane: Lane) -> tuple[str, float | None]:
    """The digest of the credential that `apply` would deliver, and when its token was stored."""
    written = store.current(token_path(lane)).written
    try:
        text = credential_text(SecretReader(site, store).lane_secret(lane))
    except BadInput:  # such as a new client that awaits consent: whatever the host has, it is not that
        text = ""
    return hashlib.sha256(text.encode()).hexdigest(), written.timestamp() if written else None


def _host(
    target: Target,
    answer: tuple[HostStatus, StoreChecks] | SendlessError,
    stored: dict[str, tuple[str, float | None]],
    certificate: Certificate | None,
) -> Status:
    if isinstance(answer, SendlessError):
        return {
            "problem": str(answer),
            "kit_version": None,
            "lanes": {},
            "agents": {},
            "quota": {},
            "self_checks": {},
            "page": page_state(target, None, certificate),
            "record": [],
        }
    found, checks = answer
    lanes = {name: _lane(lane, *stored.get(name, (None, None))) for name, lane in found.lanes.items()}
    agents = {name: _agent(agent, found.renderer_answers) for name, agent in found.agents.items()}
    return {
        "problem": None,
        "kit_version": found.kit_version,
        "lanes": {x.name: _with_stores(lanes[x.name], x.stores, checks) for x in target.lanes},
        "agents": {x.name: _with_stores(agents[x.name], x.stores, checks) for x in target.agents},
        "quota": _quota(target, found),
        "self_checks": {kind: _self_check(state) for kind, state in found.self_checks.items()},
        "page": page_state(target, found.page, certificate),
        "record": found.rotations,
    }


def page_state(target: Target, found: PageStatus | None, certificate: Certificate | None) -> Status | None:
    """`found` is None if the host did not answer, and `certificate` if Vault did not."""
    if not (page := target.page):
        return None
    health, problem, in_vault = certificate or Certificate()
    if not found:
        health, problem = "unknown", "Its host did not answer."
    elif found.key_problem:
        health, problem = "undecryptable", found.key_problem
    elif found.inactive_units:
        health, problem = "down", f"Not running: {', '.join(found.inactive_units)}."
    elif not (certificate or page.settings.behind_proxy):
        health, problem = "unknown", "Its certificate could not be read from Vault."
    elif in_vault and in_vault != found.credential_sha256:
        health, problem = "behind", "Vault has another certificate than the host. Run `sendless apply`."
    return {"url": page.settings.url, "health": health, "problem": problem}


def _self_check(state: SelfCheckState) -> Status:
    return {
        "health": state.health,
        "problem": state.problem,
        "time": state.last.time if state.last else None,
        "age_seconds": state.age_seconds,
        "findings": [asdict(finding) for finding in state.last.findings] if state.last else [],
    }


def _with_stores(state: Status, owned: Sequence[stores.Store], checks: StoreChecks) -> Status:
    """Adds each store's problem to the state of its lane or agent."""
    found = {store.schema.file: checks[str(store.path)] for store in owned}
    state = state | {"stores": {name: check.problem for name, check in found.items()}}
    # Where the kit is not installed, "down" says more than that no store could be checked.
    problems = [x.problem for x in found.values() if x.problem and (x.checked or state["health"] != "down")]
    if not problems:
        return state
    health = "damaged" if any(check.damaged for check in found.values()) else "failing"
    return state | {"health": health, "problem": " ".join(filter(None, [*problems, state["problem"]]))}


def _quota(target: Target, found: HostStatus) -> Status:
    """By mailbox. One whose read lane did not answer is left out."""
    quota = {}
    for read in (lane for lane in target.lanes if lane.kind == "read"):
        if shared := found.lanes[read.name].usage:
            usages = [
                x
                for lane in target.lanes
                if lane.mailbox == read.mailbox and (x := found.lanes[lane.name].usage)
            ]
            quota[read.mailbox] = {
                "units_per_minute": target.site.mailboxes[read.mailbox].quota,
                "used_last_minute": sum(usage.last_minute for usage in usages),
                "used_since_start": sum(usage.total for usage in usages),
                "agents": shared.agents,
            }
    return quota


def _lane(lane: LaneStatus, vault_sha256: str | None, written: float | None) -> Status:
    behind = vault_sha256 and vault_sha256 != lane.credential_sha256
    since = written if written and not behind else lane.credential_mtime
    return {
        "health": HEALTH.get(lane.code, "failing"),
        "problem": lane.problem,
        "gog_version": lane.gog_version,
        "secret_age_seconds": max(0, int(time.time() - since)) if since and lane.code != "waiting" else None,
        "behind_vault": behind,
    }


def _agent(agent: AgentStatus, renderer_answers: bool) -> Status:
    inactive = [*agent.inactive_units, *([] if renderer_answers else [layout.RENDERER_UNIT])]
    down = "" if agent.paused else ", ".join(inactive)
    problem = agent.key_problem or (f"Not running: {down}." if down else agent.queues.problem)
    failure = "undecryptable" if agent.key_problem else "down"
    return {
        "health": failure if problem else "paused" if agent.paused else "ok",
        "problem": problem,
        "paused": agent.paused,
        **{queue: agent.queues.output.get(queue, []) for queue in QUEUES},
        "egress_refusals": agent.queues.output.get("egress_refusals", {}),
        "routines": {x.name: {k: v for k, v in asdict(x).items() if k != "name"} for x in agent.routines},
    }
