"""The data behind the HTML report's diagram of who can reach what."""

from typing import Any

from sendless.audit.checker import is_hidden_by_sandbox
from sendless.audit.evidence import Evidence
from sendless.host.root.audit.facts import ALLOWED, DENIED
from sendless.site.layout import Agent

# kind of attempt -> its label, and the control that checks it
BARRIERS = {
    "lane": ("Lane sockets", "RUN-04"),
    "keyring": ("Keyrings", "CRED-01"),
    "credential": ("Stored credentials", "CRED-02"),
    "process": ("Lane processes", "CRED-03"),
    "build": ("gog builds", "BIN-04"),
    "kit": ("Changes to the kit", "PRIV-06"),
}


def access_diagram(evidence: Evidence, agent: Agent) -> dict[str, Any]:
    attempts = [x for x in evidence.collected.attempts or () if not is_hidden_by_sandbox(x)]

    def results(kind: str, user: str, target: str | None = None) -> list[str]:
        return [x.result for x in attempts if (x.kind, x.user) == (kind, user) and target in (None, x.target)]

    smtp = evidence.collected.firewall.knocks if evidence.collected.firewall else []
    barriers = [(*label, results(kind, agent.user)) for kind, label in BARRIERS.items()]
    barriers.append(("SMTP ports", "NET-01", [x.verdict for x in smtp if x.user == agent.user]))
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
    }


def _overall(results: list[str]) -> str:
    return ALLOWED if ALLOWED in results else DENIED if set(results) == {DENIED} else "unknown"
