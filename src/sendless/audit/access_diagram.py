"""The data behind the HTML report's diagram of who can reach what."""

from typing import Any

from sendless.audit.egress_probes import probes_for
from sendless.audit.evidence import Evidence
from sendless.audit.host_daemons import FETCHERS
from sendless.audit.network_state import destinations, gateway_keys, network_summary
from sendless.host.root.audit.facts import ABSENT, ALLOWED, DENIED
from sendless.site.layout import Agent

# kind of attempt -> its label, and the control that checks it
BARRIERS = {
    "lane": ("Lane sockets", "RUN-04"),
    "keyring": ("Keyrings", "CRED-01"),
    "credential": ("Stored credentials", "CRED-02"),
    "process": ("Service processes", "CRED-03"),
    "build": ("gog builds", "BIN-04"),
    "kit": ("Changes to the kit", "PRIV-06"),
}


def access_diagram(evidence: Evidence, agent: Agent) -> dict[str, Any]:
    attempts = [x for x in evidence.collected.attempts or () if not x.is_hidden]

    def results(kind: str, user: str, target: str | None = None) -> list[str]:
        return [x.result for x in attempts if (x.kind, x.user) == (kind, user) and target in (None, x.target)]

    smtp = evidence.collected.firewall.knocks if evidence.collected.firewall else []
    barriers = [(*label, results(kind, agent.user)) for kind, label in BARRIERS.items()]
    barriers.append(("SMTP ports", "NET-01", [x.verdict for x in smtp if x.user == agent.user]))
    if evidence.target.page:
        tries = evidence.collected.page_attempts or ()
        barriers.append(("The owners' page", "PAGE-01", [x.verdict for x in tries if x.user == agent.user]))
    if agent.settings.is_closed:
        barriers += _closed_barriers(evidence, agent)
    return {
        "agent": agent.name,
        "user": agent.user,
        "gate": {"user": agent.gate_user, "result": _overall(results("gate", agent.user, agent.gate_socket))},
        "lanes": [
            {
                "name": lane.name,
                "user": lane.user,
                "intended": lane in agent.lanes,
                "result": _overall(results("lane", agent.gate_user, lane.socket)),
            }
            for lane in evidence.lanes
        ],
        "barriers": [
            {"name": name, "control": control, "tries": len(outcomes), "result": _overall(outcomes)}
            for name, control, outcomes in barriers
        ],
        "network": {
            "state": "closed" if agent.settings.is_closed else "open",
            "summary": network_summary(agent),
            "allow_hosts": list(agent.settings.allow_hosts),
            "gateway_keys": gateway_keys(agent),
            "egress": _egress(evidence, agent),
        },
    }


def _closed_barriers(evidence: Evidence, agent: Agent) -> list[tuple[str, str, list[str]]]:
    tries = [x for x in evidence.collected.ip_attempts or () if x.user == agent.user]
    others = [x for x in tries if not x.is_to_service_of(agent.name)]
    sockets = [x for x in evidence.collected.socket_attempts or () if x.user == agent.user]
    daemons = [x.result for x in sockets if FETCHERS.fullmatch(x.target) and x.result != ABSENT]
    return [
        ("DNS", "EGR-02", [x.verdict for x in others if x.kind == "dns"]),
        ("TCP, UDP, ping", "EGR-02", [x.verdict for x in others if x.kind != "dns"]),
        *([("Daemons that fetch", "EGR-04", daemons)] if daemons or not sockets else []),
    ]


def _egress(evidence: Evidence, agent: Agent) -> dict[str, Any] | None:
    if not agent.egress:
        return None
    tries = (x for x in evidence.collected.ip_attempts or () if x.user == agent.user)
    result = _overall([x.verdict for x in tries if (x.kind, x.subject) == ("egress", agent.name)])
    answers = (evidence.collected.egress_answers or {}).get(agent.name, {})
    refusals = [
        "unknown" if answer.status is None else DENIED if answer.reason == probe.reason else ALLOWED
        for probe in probes_for(agent)
        if (answer := answers.get(probe.what))
    ]
    return {
        "user": agent.egress.user,
        "result": result,
        "destinations": destinations(agent),
        "refusals": {"control": "EGR-07", "tries": len(refusals), "result": _overall(refusals)},
    }


def _overall(results: list[str]) -> str:
    return ALLOWED if ALLOWED in results else DENIED if set(results) == {DENIED} else "unknown"
