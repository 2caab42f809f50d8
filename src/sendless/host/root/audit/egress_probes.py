"""Send each running egress service the requests that it must refuse, and keep only its reasons."""

import http.client
import json
import re
from contextlib import closing

from sendless.host.common.egress_reports import AUDIT_SOURCE
from sendless.host.root.audit import running
from sendless.host.root.audit.facts import ProbeAnswer, Unit
from sendless.host.root.audit.scope import EgressScope, Probe, Scope

TIMEOUT_SECONDS = 10
MAX_BODY_BYTES = 4096
NO_ANSWER = ProbeAnswer(None, None)


def collect(scope: Scope, units: dict[str, Unit]) -> dict[str, dict[str, ProbeAnswer]]:
    return {
        agent.name: _send_all(agent.egress)
        for agent in scope.agents
        if agent.egress and running.main_pid(units, agent.egress.unit)
    }


def _send_all(egress: EgressScope) -> dict[str, ProbeAnswer]:
    """It gives up at a second silence, so that a hung service does not cost a timeout for each probe."""
    answers: dict[str, ProbeAnswer] = {}
    for probe in egress.probes:
        is_hung = [*answers.values()].count(NO_ANSWER) >= 2
        answers[probe.what] = NO_ANSWER if is_hung else _send(egress, probe)
    return answers


def _send(egress: EgressScope, probe: Probe) -> ProbeAnswer:
    connection = http.client.HTTPConnection(egress.address, egress.port, TIMEOUT_SECONDS, (AUDIT_SOURCE, 0))
    headers = {"Content-Type": "application/json", "Content-Length": str(probe.length or len(probe.body))}
    try:
        with closing(connection):
            connection.request(probe.method, probe.target, probe.body, headers)
            response = connection.getresponse()
            body = response.read(MAX_BODY_BYTES) if response.status >= 400 else b""
    except (OSError, http.client.HTTPException):
        return NO_ANSWER
    return ProbeAnswer(response.status, _reason(body))


def _reason(body: bytes) -> str | None:
    """One word at most, because the answer to a request that was let through may quote a key."""
    try:
        word = json.loads(body)["error"]["type"]
        return word if re.fullmatch(r"[a-z_]{1,19}", word) else None
    except (ValueError, LookupError, TypeError):
        return None
