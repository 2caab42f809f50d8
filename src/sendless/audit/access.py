"""Who can reach what, as it was measured: the data behind the report's picture."""

from collections.abc import Iterable
from typing import Any

from sendless.audit.evidence import Evidence, Missing
from sendless.host.root.audit.facts import ABSENT, ALLOWED, DENIED, Attempt
from sendless.site.layout import Agent

UNKNOWN = "unknown"
BARRIERS = {
    "lane": ("Lane sockets", "RUN-04"),
    "keyring": ("Keyrings", "CRED-01"),
    "credential": ("Stored credentials", "CRED-02"),
    "process": ("Lane processes", "CRED-03"),
    "build": ("gog builds", "BIN-04"),
    "kit": ("Changes to the kit", "PRIV-06"),
}


def access(evidence: Evidence, agent: Agent) -> dict[str, Any]:
    def tried(kind: str, user: str, target: str | None = None) -> list[str]:
        try:
            return [
                x.result for x in evidence.attempts(kind, [user]) if counts(x) and target in (None, x.target)
            ]
        except Missing:
            return []

    knocks = evidence.collected.firewall.knocks if evidence.collected.firewall else []
    barriers = [(*label, tried(kind, agent.user)) for kind, label in BARRIERS.items()]
    barriers.append(("SMTP ports", "NET-01", [knock.verdict for knock in knocks if knock.user == agent.user]))
    return {
        "agent": agent.name,
        "user": agent.user,
        "gate": {"user": agent.gate_user, "result": overall(tried("gate", agent.user, agent.gate_socket))},
        "lanes": [
            {
                "name": lane.name,
                "user": lane.user,
                "intended": lane in agent.lanes,
                "result": overall(tried("lane", agent.gate_user, lane.socket)),
            }
            for lane in evidence.lanes
        ],
        "barriers": [
            {"name": name, "control": control, "tries": len(results), "result": overall(results)}
            for name, control, results in barriers
        ],
    }


def counts(attempt: Attempt) -> bool:
    """What a unit's sandbox hides was also tried from outside it."""
    return attempt.view == "login" or attempt.result != ABSENT


def overall(results: Iterable[str]) -> str:
    seen = set(results)
    return ALLOWED if ALLOWED in seen else DENIED if seen == {DENIED} else UNKNOWN
