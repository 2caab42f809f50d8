"""What a critical finding sets off: its agents are stopped, and whoever the site names is told."""

import sys
from dataclasses import dataclass, field

from sendless.host.common import pause, rpc, self_checks
from sendless.host.common.notices import Notice
from sendless.host.common.self_checks import Finding, Kind
from sendless.host.common.wire import LaneError
from sendless.host.root.apply import system
from sendless.host.root.apply.pause_agent import PauseRequest
from sendless.host.root.apply.stop_agent import StopRequest, stop_agent
from sendless.host.root.audit.scope import Scope

OPERATOR = "self-check"  # in the host's record of who paused what
NOTICE_TIMEOUT = 40


@dataclass
class Response:
    scope: Scope
    kind: Kind
    unit_folder: str
    paused: list[str] = field(default_factory=list)
    _stopped: set[str] = field(default_factory=set)

    def stop_agents(self, findings: list[Finding]) -> None:
        """One that is paused already is stopped too, for any process that its user has outside the units."""
        for agent in self.scope.agents:
            if agent.name not in self._stopped and _first_critical(findings, agent.name):
                self._stopped.add(agent.name)
                self.paused += [] if pause.is_paused(agent.name) else [agent.name]
                request = PauseRequest(agent.name, (), self.unit_folder, OPERATOR)
                try:
                    stop_agent(StopRequest(request, agent.user))
                except system.FAILURES as error:
                    print(f"{agent.name}: {system.describe_error(error)}", file=sys.stderr)

    def notify(self, findings: list[Finding]) -> None:
        """Once for each pause and channel. A notice that fails is sent again by the next run."""
        for agent in self.scope.agents:
            finding = _first_critical(findings, agent.name)
            for suffix, socket in ((".chat", agent.chat_socket), ("", agent.notify_socket)):
                sent = self_checks.FOLDER / f"{self.kind}.notified.{agent.name}{suffix}"
                try:
                    if not finding or agent.name in self.paused:
                        sent.unlink(missing_ok=True)
                    if finding and socket and not sent.exists():
                        notice = Notice(
                            "self_check", self.kind, "", finding.control.lower().replace("-", "_")
                        )
                        rpc.call(socket, notice.event, notice.fields, NOTICE_TIMEOUT)
                        sent.touch()
                except (LaneError, OSError) as error:
                    print(f"{agent.name}: could not notify: {error}", file=sys.stderr)


def _first_critical(findings: list[Finding], agent: str) -> Finding | None:
    return next((finding for finding in findings if finding.critical and agent in finding.agents), None)
