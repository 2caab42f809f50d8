"""The audit's one result. It is the JSON report, and every other report is rendered from it."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from sendless import __version__
from sendless.audit.access import access
from sendless.audit.claim import Observation, Outcome, printable
from sendless.audit.control import Control, catalogue
from sendless.audit.evidence import Evidence
from sendless.errors import Exit, SendlessError
from sendless.site.layout import Lane

FORMAT = 1
Result = dict[str, Any]
EXITS = {"pass": Exit.OK, "fail": Exit.FAILED, "incomplete": Exit.INCOMPLETE}

NOT_COVERED = (
    "Root on the host, who can also deceive this audit, and flaws in the kernel.",
    "General tools that can speak SMTP, such as curl and Python. They are not findings: the port controls "
    "close what they could connect to, and the credential controls what they could log in with.",
    "A mail credential that someone hands the agent, or that is encrypted, "
    "packed or past the first 32 KiB of "
    "a file. Likewise a gog whose build information has been removed.",
    "Codes and reset links in mail that the agent may read.",
    "A person who sends a bad draft.",
    "The agent's own code getting round OpenClaw's tool policy. The Unix boundaries still hold against it.",
    "Mail text that leaves through the agent's chat channel, model provider or web access.",
    "Anything that changed after the time of this audit.",
)
DELEGATES = (
    "Delegates of each mailbox, which Google hides from a user's token. In Gmail, see Settings, Accounts, "
    "Grant access to your account."
)
NOT_LIVE = "Granted scopes, forwarding, vacation replies and OpenClaw's own audit: or run again with --live."


@dataclass(frozen=True)
class Waiver:
    justification: str
    expiration_date: date  # the last day on which it counts
    hosts: tuple[str, ...]


def build_result(
    site_file: Path, hosts: Mapping[str, Evidence | SendlessError], waivers: Mapping[str, Waiver], live: bool
) -> Result:
    now = datetime.now(UTC)
    controls = [control for control in catalogue() if live or not control.live]
    judged = {name: _host(name, evidence, controls, waivers, now.date()) for name, evidence in hosts.items()}
    outcomes = [control["outcome"] for host in judged.values() for control in host["controls"]]
    return {
        "format": FORMAT,
        "verdict": verdict(outcomes),
        "time": now.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "kit_version": __version__,
        "site": {
            "file": printable(site_file.name),
            "sha256": hashlib.sha256(site_file.read_bytes()).hexdigest(),
        },
        "live": live,
        "summary": {outcome.value: Counter(outcomes)[outcome] for outcome in Outcome},
        "hosts": judged,
        "by_hand": [DELEGATES] if live else [DELEGATES, NOT_LIVE],
        "not_covered": list(NOT_COVERED),
    }


def verdict(outcomes: list[str]) -> str:
    worst = Outcome.worst(map(Outcome, outcomes))
    return {Outcome.FAIL: "fail", Outcome.ERROR: "incomplete"}.get(worst, "pass")


def headline(result: Result) -> str:
    hosts = len(result["hosts"])
    where = next(iter(result["hosts"])) if hosts == 1 else f"these {hosts} hosts"
    failed = [
        c for host in result["hosts"].values() for c in host["controls"] if c["outcome"] == Outcome.FAIL
    ]
    if any(control["severity"] == "critical" for control in failed):
        return f"An agent may be able to send from {where if hosts == 1 else f'one of {where}'}"
    if failed:
        return f"The audit of {where} has findings"
    return (
        f"No agent can send from {where}"
        if result["verdict"] == "pass"
        else f"The audit of {where} is incomplete"
    )


def describe(control: Control) -> dict[str, Any]:
    return {
        "id": control.id,
        "title": control.title,
        "severity": control.severity.value,
        "reason": control.reason,
        "expected": control.expected,
        "fix": control.fix,
        "waivable": control.waivable,
        "live": control.live,
    }


def _host(
    name: str,
    evidence: Evidence | SendlessError,
    controls: list[Control],
    waivers: Mapping[str, Waiver],
    today: date,
) -> dict[str, Any]:
    if isinstance(evidence, SendlessError):
        problem = printable(f"{evidence.cause} {evidence.next_step}".strip())
        seen = {control: [Observation(Outcome.ERROR, f"Could not check: {problem}")] for control in controls}
        about: dict[str, Any] = {
            "problem": problem,
            "time": None,
            "machine": None,
            "lanes": [],
            "access": [],
            "logs": {},
        }
    else:
        seen = {control: control.judge(evidence) for control in controls}
        machine = {
            k: v for k, v in asdict(evidence.collected.machine).items() if k not in ("homes", "paused")
        }
        about = {
            "problem": None,
            "time": printable(evidence.collected.time),
            "machine": {key: value and printable(value) for key, value in machine.items()},
            "lanes": [_identity(evidence, lane) for lane in evidence.lanes],
            "access": [access(evidence, agent) for agent in evidence.agents],
            "logs": {name: log.head for name, log in (evidence.collected.logs or {}).items() if log.head},
        }
    applicable = {id: waiver for id, waiver in waivers.items() if name in waiver.hosts}
    judged = [_control(control, seen[control], applicable.get(control.id), today) for control in controls]
    return {"verdict": verdict([control["outcome"] for control in judged]), **about, "controls": judged}


def _control(control: Control, seen: list[Observation], waiver: Waiver | None, today: date) -> dict[str, Any]:
    outcomes = {each.outcome for each in seen}
    entry = {
        **describe(control),
        "outcome": seen[0].outcome.value,
        "observed": "\n".join(each.text for each in seen if each.outcome is seen[0].outcome),
        "evidence": [{"outcome": each.outcome.value, "text": each.text} for each in seen],
    }
    if waiver and outcomes & {Outcome.FAIL, Outcome.WARN}:
        expired = today > waiver.expiration_date
        entry["waiver"] = {
            "justification": printable(waiver.justification),
            "expiration_date": waiver.expiration_date.isoformat(),
            "expired": expired,
        }
        if not expired:
            # A waiver accepts a finding. It cannot accept what nobody has seen.
            entry["outcome"] = (Outcome.ERROR if Outcome.ERROR in outcomes else Outcome.WAIVED).value
    return entry


def _identity(evidence: Evidence, lane: Lane) -> dict[str, Any]:
    """What was measured, not what was pinned. Only the account comes from the site."""
    build = (evidence.collected.builds or {}).get(lane.kind)
    observed = (build and build.observed) or {}
    answers = (evidence.collected.live or {}).get(lane.name, {})
    live = {
        key: value for x in answers.values() if isinstance(x.value, dict) for key, value in x.value.items()
    }
    measured = {
        "gog_version": observed.get("version"),
        "gog_profile": observed.get("profile"),
        "gog_sha256": build and build.sha256,
        "client_id": live.get("client_id"),
    }
    return {
        "name": lane.name,
        "account": lane.account,
        "user": lane.user,
        **{key: value and printable(str(value)) for key, value in measured.items()},
        "scopes": [printable(str(scope)) for scope in live["scopes"]] if live.get("scopes") else None,
    }
