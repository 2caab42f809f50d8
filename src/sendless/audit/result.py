"""The audit's result. It is the JSON report, and every other report is rendered from it."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from sendless import __version__
from sendless.audit.access_diagram import access_diagram
from sendless.audit.checker import Observation, Outcome, worst_text
from sendless.audit.control import Control, all_controls
from sendless.audit.escaping import printable
from sendless.audit.evidence import Evidence
from sendless.errors import Exit, SendlessError
from sendless.host.common.timestamps import timestamp
from sendless.site.layout import Lane

FORMAT = 1
Result = dict[str, Any]
EXIT_CODES = {"pass": Exit.OK, "fail": Exit.FAILED, "incomplete": Exit.INCOMPLETE}

NOT_COVERED = (
    "Root on the host, who can also deceive this audit, and flaws in the kernel.",
    "General tools that can speak SMTP, such as curl and Python. They are not findings: the port controls "
    "close what they could connect to, and the credential controls what they could log in with.",
    "A mail credential that someone hands the agent, or that is encrypted, packed or past the first 32 KiB "
    "of a file. Likewise a gog whose build information has been removed.",
    "Codes and reset links in mail that the agent may read.",
    "A person who sends a bad draft.",
    "The agent's own code getting round OpenClaw's tool policy. The Unix boundaries still hold against it.",
    "Mail text that reaches the model's account, the chats that the site names, or a host in allow_hosts. "
    "An agent whose network is open can pass it to any address.",
    "A URL or file that a person opens from the agent's chat or draft.",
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
    expiration_date: date  # the last day on which it applies
    hosts: tuple[str, ...]


def build_result(
    site_file: Path, hosts: Mapping[str, Evidence | SendlessError], waivers: Mapping[str, Waiver], live: bool
) -> Result:
    now = datetime.now(UTC)
    controls = [control for control in all_controls() if live or not control.live]
    entries = {}
    for name, evidence in hosts.items():
        host_waivers = {id: waiver for id, waiver in waivers.items() if name in waiver.hosts}
        entries[name] = _host_entry(evidence, controls, host_waivers, now.date())
    outcomes = [control["outcome"] for host in entries.values() for control in host["controls"]]
    site_digest = hashlib.sha256(site_file.read_bytes()).hexdigest()
    return {
        "format": FORMAT,
        "verdict": _verdict(outcomes),
        "time": timestamp(now.timestamp()),
        "kit_version": __version__,
        "site": {"file": printable(site_file.name), "sha256": site_digest},
        "live": live,
        "summary": {outcome.value: outcomes.count(outcome) for outcome in Outcome},
        "hosts": entries,
        "by_hand": [DELEGATES] if live else [DELEGATES, NOT_LIVE],
        "not_covered": list(NOT_COVERED),
    }


def _verdict(outcomes: list[str]) -> str:
    if Outcome.FAIL in outcomes:
        return "fail"
    return "incomplete" if Outcome.ERROR in outcomes or not outcomes else "pass"


def describe_control(control: Control) -> dict[str, Any]:
    keys = ("id", "title", "severity", "reason", "expected", "fix", "waivable", "live")
    return {key: getattr(control, key) for key in keys}


def _host_entry(
    evidence: Evidence | SendlessError, controls: list[Control], waivers: Mapping[str, Waiver], today: date
) -> dict[str, Any]:
    details: dict[str, Any]
    if isinstance(evidence, SendlessError):
        problem = printable(f"{evidence.cause} {evidence.next_step}".strip())
        observations = {x: [Observation(Outcome.ERROR, f"Could not check: {problem}")] for x in controls}
        details = {"problem": problem, "time": None, "machine": None, "lanes": [], "access": [], "logs": {}}
    else:
        observations = {control: control.evaluate(evidence) for control in controls}
        machine = asdict(evidence.collected.machine)
        del machine["homes"], machine["paused"]
        details = {
            "problem": None,
            "time": printable(evidence.collected.time),
            "machine": {key: value and printable(value) for key, value in machine.items()},
            "lanes": [_lane_entry(evidence, lane) for lane in evidence.lanes],
            "access": [access_diagram(evidence, agent) for agent in evidence.agents],
            "logs": {name: log.head for name, log in (evidence.collected.logs or {}).items() if log.head},
        }
    entries = [control_entry(x, observations[x], waivers.get(x.id), today) for x in controls]
    return {"verdict": _verdict([entry["outcome"] for entry in entries]), **details, "controls": entries}


def control_entry(
    control: Control, observations: list[Observation], waiver: Waiver | None, today: date
) -> dict[str, Any]:
    outcomes = {each.outcome for each in observations}
    entry = {
        **describe_control(control),
        "outcome": observations[0].outcome.value,
        "observed": worst_text(observations),
        "evidence": [{"outcome": each.outcome.value, "text": each.text} for each in observations],
    }
    if waiver and outcomes & {Outcome.FAIL, Outcome.WARN}:
        expired = today > waiver.expiration_date
        entry["waiver"] = {
            "justification": printable(waiver.justification),
            "expiration_date": waiver.expiration_date.isoformat(),
            "expired": expired,
        }
        if not expired:
            # A waiver covers a finding, and not a check that could not be made.
            entry["outcome"] = (Outcome.ERROR if Outcome.ERROR in outcomes else Outcome.WAIVED).value
    return entry


def _lane_entry(evidence: Evidence, lane: Lane) -> dict[str, Any]:
    """The build, client and scopes are those found on the host, and not those that the site pins."""
    builds = evidence.collected.builds or {}
    build = builds.get(evidence.target.build_for(lane.kind).kind) if builds else None
    observed = (build and build.observed) or {}
    responses = (evidence.collected.live or {}).get(lane.name, {}).values()
    live = {key: value for x in responses if isinstance(x.value, dict) for key, value in x.value.items()}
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
