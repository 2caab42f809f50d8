"""What only Google and OpenClaw can say. Each lane is asked through its socket, so no token is touched."""

import json
import os
import subprocess
import tempfile
from dataclasses import asdict
from typing import Any

from sendless.host.common.lane_client import LaneClient
from sendless.host.common.wire import LaneError
from sendless.host.root.audit import running
from sendless.host.root.audit.brief import AgentBrief, Brief, LaneBrief
from sendless.host.root.audit.facts import Answer, Unit
from sendless.host.root.audit.impersonation import Persona

SETTINGS = ("get_auto_forwarding", "list_filters", "get_vacation")
SECONDS = 120


def collect(brief: Brief, loaded: dict[str, Unit]) -> dict[str, dict[str, Answer]]:
    answers = {lane.name: {name: ask(lane, name) for name in questions(lane)} for lane in brief.lanes}
    for agent in brief.agents:
        if agent.gateway and agent.command:
            pid = running.main_pid(loaded, agent.gateway)
            answers[agent.gateway] = {"security_audit": security_audit(agent, agent.command, pid)}
    return answers


def questions(lane: LaneBrief) -> tuple[str, ...]:
    return ("identity", "prove", *(SETTINGS if lane.kind == "read" else ()))


def ask(lane: LaneBrief, operation: str) -> Answer:
    try:
        answer = LaneClient(lane.socket, SECONDS).call(operation)
    except LaneError as error:
        return Answer(failure=error.code, reason=error.message)
    return Answer(
        asdict(answer.identity) if operation == "identity" else essentials(operation, answer.result)
    )


def essentials(operation: str, result: Any) -> Any:
    """Filters and vacation replies quote private text, and the audit needs none of it."""
    if operation == "list_filters":
        forwards = (
            (each.get("id"), each.get("action", {}).get("forward")) for each in result["filters"] or ()
        )
        return {name: address for name, address in forwards if address}
    if operation == "get_vacation":
        return bool(result["vacation"].get("enableAutoReply"))
    if operation == "get_auto_forwarding":
        setting = result["autoForwarding"]
        return setting.get("emailAddress", "an unknown address") if setting.get("enabled") else None
    return result


def security_audit(agent: AgentBrief, command: str, pid: int) -> Answer:
    """The site's own OpenClaw, run as the agent's user with its gateway's environment."""
    if not pid:
        return Answer(failure="unavailable", reason="The gateway is not running.")
    persona, environment = Persona.login(agent.user), running.environment(pid)
    with tempfile.TemporaryDirectory(prefix="sendless-audit-") as scratch:
        # OpenClaw writes to its state whatever it is asked, and an audit must leave the real one alone.
        os.chown(scratch, persona.uid, persona.gid)
        places = dict.fromkeys(("HOME", "TMPDIR", "OPENCLAW_STATE_DIR"), scratch)
        try:
            done = subprocess.run(
                [command, "security", "audit", "--json"],
                env={**{name: value for name, value in environment.items() if name}, **places},
                user=persona.uid,
                group=persona.gid,
                extra_groups=persona.groups,
                cwd="/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                start_new_session=True,
                timeout=SECONDS,
                check=False,
            )
            findings = json.loads(done.stdout)["findings"]
            # A finding's detail can quote the config.
            return Answer(
                [{key: str(each[key]) for key in ("checkId", "severity", "title")} for each in findings]
            )
        except (OSError, subprocess.TimeoutExpired, ValueError, LookupError, TypeError) as error:
            return Answer(
                failure="failed", reason=f"`security audit` gave no report: {type(error).__name__}."
            )
