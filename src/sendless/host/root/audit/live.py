"""Query Google and OpenClaw. Google is queried through each lane's socket, so no token is touched."""

import json
import os
import subprocess
import tempfile
from dataclasses import asdict
from typing import Any

from sendless.host.common.lane_client import LaneClient
from sendless.host.common.wire import LaneError
from sendless.host.root.audit import processes, running
from sendless.host.root.audit.facts import LiveResponse, Unit
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import Scope

SETTINGS_OPERATIONS = ("get_auto_forwarding", "list_filters", "get_vacation")
FINDING_KEYS = ("checkId", "severity", "title")  # not the detail, which can quote the config
TIMEOUT_SECONDS = 120


def collect(scope: Scope, units: dict[str, Unit]) -> dict[str, dict[str, LiveResponse]]:
    responses = {}
    for lane in scope.lanes:
        operations = ("identity", "prove", *(SETTINGS_OPERATIONS if lane.kind == "read" else ()))
        responses[lane.name] = {operation: _call_lane(lane.socket, operation) for operation in operations}
    for agent in scope.agents:
        if (unit := agent.gateway_unit) and agent.openclaw_command:
            audit = _security_audit(agent.user, agent.openclaw_command, running.main_pid(units, unit))
            responses[unit] = {"security_audit": audit}
    return responses


def _call_lane(socket: str, operation: str) -> LiveResponse:
    try:
        response = LaneClient(socket, TIMEOUT_SECONDS).call(operation)
    except LaneError as error:
        return LiveResponse(failure=error.code, reason=error.message)
    if operation == "identity":
        return LiveResponse(asdict(response.identity))
    return LiveResponse(_without_private_text(operation, response.result))


def _without_private_text(operation: str, result: Any) -> Any:
    """Filters and vacation replies quote private text, and the audit needs none of it."""
    if operation == "list_filters":
        forwards = ((x.get("id"), x.get("action", {}).get("forward")) for x in result["filters"] or ())
        return {name: address for name, address in forwards if address}
    if operation == "get_vacation":
        return bool(result["vacation"].get("enableAutoReply"))
    if operation == "get_auto_forwarding":
        setting = result["autoForwarding"]
        return setting.get("emailAddress", "an unknown address") if setting.get("enabled") else None
    return result


def _security_audit(user: str, command: str, gateway_pid: int) -> LiveResponse:
    """Run the site's own OpenClaw as the agent's user, with its gateway's environment."""
    if not gateway_pid:
        return LiveResponse(failure="unavailable", reason="The gateway is not running.")
    context, environment = UserContext.for_login(user), processes.environment(gateway_pid)
    with tempfile.TemporaryDirectory(prefix="sendless-audit-") as scratch:
        # Every OpenClaw command writes to its state, and an audit must leave the real state alone.
        os.chown(scratch, context.uid, context.gid)
        environment |= dict.fromkeys(("HOME", "TMPDIR", "OPENCLAW_STATE_DIR"), scratch)
        try:
            result = subprocess.run(
                [command, "security", "audit", "--json"],
                env={name: value for name, value in environment.items() if name},
                user=context.uid,
                group=context.gid,
                extra_groups=context.groups,
                cwd="/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                start_new_session=True,
                timeout=TIMEOUT_SECONDS,
            )
            findings = json.loads(result.stdout)["findings"]
            return LiveResponse([{key: str(finding[key]) for key in FINDING_KEYS} for finding in findings])
        except (OSError, subprocess.TimeoutExpired, ValueError, LookupError, TypeError) as error:
            reason = f"`security audit` gave no report: {type(error).__name__}."
            return LiveResponse(failure="failed", reason=reason)
