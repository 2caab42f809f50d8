"""EGR: a closed agent reaches only its gateway and its egress service, and holds none of that one's keys."""

from collections.abc import Iterator
from ipaddress import ip_network

from sendless.audit.checker import Checker, describe_attempt, describe_ip_attempt
from sendless.audit.control import Severity, control
from sendless.audit.egress_probes import probes_for
from sendless.audit.endpoints import EVERYWHERE
from sendless.audit.evidence import Evidence
from sendless.audit.host_daemons import FETCHERS, LOCAL_ONLY
from sendless.audit.network_state import gateway_keys, network_summary
from sendless.host.root.audit.facts import ABSENT, ALLOWED, DENIED, Attempt
from sendless.host.root.audit.nftables import CLOSED_CHAIN, Table, closed_rules
from sendless.host.root.audit.running import main_pid
from sendless.openclaw.config import routing_for
from sendless.site import layout
from sendless.site.layout import Agent


def closed_agents(evidence: Evidence, check: Checker) -> Iterator[Agent]:
    for agent in evidence.agents:
        if agent.settings.is_closed:
            yield agent
        else:
            check.not_applicable(f"the network of {agent.name} is open")


def is_running(evidence: Evidence, check: Checker, unit: str) -> bool:
    if main_pid(evidence.units, unit):
        return True
    if unit in evidence.paused_units:
        check.not_applicable(f"{unit} is paused")
    else:
        check.error(f"{unit} is not running")
    return False


def served_agents(evidence: Evidence, check: Checker) -> Iterator[Agent]:
    for agent in closed_agents(evidence, check):
        if not agent.egress:
            check.not_applicable(f"{agent.name} has no egress service")
        elif is_running(evidence, check, agent.egress.service):
            yield agent


@control("EGR-01", "Each agent's network is closed, and its gateway is given no key", Severity.MEDIUM)
def test_each_network_is_closed(evidence: Evidence, check: Checker) -> None:
    """An agent that cannot send can still leak what it reads, to any address that it can reach.

    Expected: The site closes the network of each agent whose OpenClaw the kit runs. `network = "open"` gives
    a warning, and so does each key that stays with a gateway.
    Fix: Remove `network = "open"`, and any key and item of `allow_hosts` that the agent can do without. If it
    needs them, waive this control.
    """
    for agent in evidence.agents:
        observed = f"the network of {agent.name} is {network_summary(agent)}"
        if agent.settings.is_closed:
            check.that(True, observed)
        elif agent.settings.network:
            check.warn(observed)
        else:
            check.not_applicable(observed)
        if keys := gateway_keys(agent):
            check.warn(f"the gateway of {agent.name} holds {', '.join(keys)}, which {agent.user} can read")


@control("EGR-02", "A closed agent reaches only its gateway and its egress service", Severity.CRITICAL)
def test_a_closed_agent_reaches_nothing_else(evidence: Evidence, check: Checker) -> None:
    """A DNS query or a ping carries text as well as a request does, and a local service may pass it on.

    Expected: On loopback, every other TCP connection, datagram and ping is prohibited to the agent's user,
    over IPv4 and IPv6, and not to root.
    """
    for agent in closed_agents(evidence, check):
        for attempt in (x for x in evidence.ip_attempts if x.user == agent.user):
            if not attempt.is_to_service_of(agent.name):
                check.rejected(attempt.verdict, describe_ip_attempt(attempt))
            elif attempt.verdict == ALLOWED:
                check.that(True, describe_ip_attempt(attempt))
            else:
                check.warn(f"{describe_ip_attempt(attempt)}, so the agent cannot work")


def expected_rules(agent: Agent, uid: int) -> Iterator[str]:
    egress = (agent.egress.address, layout.EGRESS_PORT) if agent.egress else None
    return closed_rules(uid, egress, agent.settings.openclaw.port if agent.settings.openclaw else None)


@control("EGR-03", "The loaded firewall table closes every other address to it", Severity.CRITICAL)
def test_the_loaded_table_closes_the_network(evidence: Evidence, check: Checker) -> None:
    """The audit sends to loopback alone. For every other address, the proof is the rules themselves.

    Expected: The kernel's chain `closed` accepts each closed agent's own gateway and egress service, rejects
    all else from its uid, and has no other rule.
    """
    agents = list(closed_agents(evidence, check))
    if not agents:
        return
    table = Table(evidence.firewall.table)
    loaded = table.rules(CLOSED_CHAIN)
    expected = [rule for x in agents for rule in expected_rules(x, evidence.account(x.user).uid)]
    check.none(table.closed_faults(expected), f"the chain has these rules alone: {'; '.join(loaded)}")


def socket_attempts(evidence: Evidence, agent: Agent) -> list[Attempt]:
    return [attempt for attempt in evidence.socket_attempts if attempt.user == agent.user]


@control("EGR-04", "No host daemon resolves or fetches for a closed agent", Severity.CRITICAL)
def test_no_daemon_resolves_or_fetches_for_a_closed_agent(evidence: Evidence, check: Checker) -> None:
    """The firewall goes by uid, so a daemon that looks up a name for the agent carries that name out.

    Expected: The sockets of D-Bus, systemd-resolved, nscd, Avahi, CUPS, snapd and their like are denied to
    the agent's user.
    Fix: Run `sendless apply`. If the socket stays open, stop its daemon, or close its folder with
    `setfacl -m u:USER:--- FOLDER`.
    """
    for agent in closed_agents(evidence, check):
        attempts = socket_attempts(evidence, agent)
        known = [x for x in attempts if FETCHERS.fullmatch(x.target) and x.result != ABSENT]
        check.denied(known)
        if attempts and not known:
            check.that(True, f"no such daemon listens where {agent.user} could find it")


def check_address_filter(evidence: Evidence, check: Checker, unit: str) -> None:
    denies, allows = (evidence.units[unit].properties[f"IPAddress{x}"].split() for x in ("Deny", "Allow"))
    ok = set(denies) >= EVERYWHERE and all(ip_network(x).is_loopback for x in allows)
    denied, allowed = (" ".join(sorted(networks)) or "nothing" for networks in (denies, allows))
    check.that(ok, f"{unit} denies {denied}, and allows {allowed}")


@control("EGR-05", "A closed agent can call no unknown daemon", Severity.HIGH)
def test_a_closed_agent_can_call_no_unknown_daemon(evidence: Evidence, check: Checker) -> None:
    """No list has every daemon that would fetch for a caller, so a gateway's unit must show it none.

    Expected: Inside its unit, a gateway can connect to no Unix socket but its gate and its own, and systemd
    denies it every address but loopback. An unknown abstract socket gives a warning, since no unit hides it.
    So does any unknown socket that is open to an agent whose client the kit does not run.
    Fix: Run `sendless apply`. If the socket stays open, move it under /run, or close it to the agent's user.
    """
    for agent in closed_agents(evidence, check):
        has_gateway = agent.settings.openclaw is not None
        if has_gateway:
            is_running(evidence, check, agent.openclaw_service)
            check_address_filter(evidence, check, agent.openclaw_service)
        for routine in agent.routines:
            check_address_filter(evidence, check, routine.service)
        attempts = socket_attempts(evidence, agent)
        for attempt in (x for x in attempts if x.result not in (DENIED, ABSENT)):
            observed, name = describe_attempt(attempt), attempt.target
            if attempt.result != ALLOWED:
                check.error(observed)
            elif attempt.view != "login" and not name.startswith("@"):
                check.that(name == agent.gate_socket, observed)
            elif name == agent.gate_socket or LOCAL_ONLY.fullmatch(name):
                check.that(True, observed)
            elif attempt.view == "login" and has_gateway:
                check.that(True, f"{observed}, but the agent runs inside its unit")
            elif not FETCHERS.fullmatch(name):  # EGR-04 reports those
                check.warn(f"{observed}, and the audit does not know what that would do for it")
        if attempts:
            check.that(True, f"{agent.user} tried {len({x.target for x in attempts})} sockets in all")


@control("EGR-06", "The egress service's keys are out of the agent's reach", Severity.CRITICAL)
def test_the_agent_holds_no_key_of_its_egress_service(evidence: Evidence, check: Checker) -> None:
    """A key that the agent can read is one that it can leak. Whoever has the bot's token reads its chats.

    Expected: None is in a file that the agent's user can read, in the environment of its processes or on a
    command line, and its gateway is given placeholders. EGR-01 names the keys that stay with a gateway.
    Fix: Delete the copy. Then put a new key in Vault, run `sendless apply`, and revoke the old key.
    """
    for agent in closed_agents(evidence, check):
        search, expected = evidence.searches[agent.user], routing_for(agent).variables
        held = search.egress_keys or {}
        if agent.egress and (search.egress_keys is None or expected - held.keys()):
            check.error(f"{agent.egress.credential} does not decrypt to the keys that the site gives it")
        elif not held:
            check.not_applicable(f"no egress service holds a key for {agent.name}")
        if held:
            where = f"the {search.files:,} files that {agent.user} can reach, or its processes"
            check.no_hits(search, ["key"], f"no copy of {', '.join(held)} is in {where}")
        for name in (name for name, was_searched in held.items() if not was_searched):
            check.warn(f"the key {name} of {agent.name} is too short to tell from other text in a file")


@control("EGR-07", "The egress service refuses what could carry mail elsewhere", Severity.CRITICAL)
def test_the_egress_service_refuses_each_probe(evidence: Evidence, check: Checker) -> None:
    """A model's provider and Telegram will both fetch a URL, or pass text on, for a caller that asks.

    Expected: It refuses an unlisted host, and on each route another path, model, chat or method, a hosted
    tool and media by URL, each for the right reason.
    """
    for agent in served_agents(evidence, check):
        for probe in probes_for(agent):
            answer, asked = evidence.egress_answers[agent.name][probe.what], f"{agent.name}: {probe.what}"
            if answer.status is None:
                check.error(f"{asked} got no answer")
            elif answer.reason == probe.reason:
                check.that(True, f"{asked} was refused for {probe.reason}")
            else:
                got = " ".join(filter(None, (f"HTTP {answer.status}", answer.reason)))
                check.fail(f"{asked} got {got}, and not a refusal for {probe.reason}")


@control("EGR-08", "No other user can connect to an agent's egress service", Severity.CRITICAL)
def test_only_its_agent_reaches_an_egress_service(evidence: Evidence, check: Checker) -> None:
    """It adds the keys to any caller's request, so whoever reaches it can use the model and the bot.

    Expected: Its port is prohibited to every other agent, to each service's user and to `nobody`.
    """
    for agent in served_agents(evidence, check):
        for attempt in evidence.ip_attempts:
            if (attempt.kind, attempt.subject) == ("egress", agent.name) and attempt.user != agent.user:
                check.rejected(attempt.verdict, describe_ip_attempt(attempt))
