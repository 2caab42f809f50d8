"""What the audit expects of each service. It is separate from the roles, so that it can catch their errors.

To cover a new service, add it to `expected_services`. The collector then tries every boundary as its user,
and the controls check its account, its sandbox and its processes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sendless.site import layout
from sendless.site.layout import Target

ROOT = "root"
MAX_EXPOSURE = 2.0
NOTIFIER_MAX_EXPOSURE = 3.5  # it runs the operator's command, so its sandbox has no system call filter


@dataclass(frozen=True)
class ExpectedService:
    """A sandboxed service that does not run as an agent's user."""

    kind: str
    unit: str
    user: str
    max_exposure: float = MAX_EXPOSURE  # as `systemd-analyze security` scores it
    has_network: bool = True
    runs_commands: bool = False  # if so, the children of its main process may be any program


def expected_services(target: Target) -> Iterator[ExpectedService]:
    for agent in target.agents:
        yield ExpectedService("gate", agent.gate_service, agent.gate_user, has_network=False)
    for lane in target.lanes:
        yield ExpectedService("lane", lane.service, lane.user)
    for agent in target.agents:
        if agent.egress:
            yield ExpectedService("egress service", agent.egress.service, agent.egress.user)
            if agent.chat_socket:
                yield ExpectedService("sender of notices", agent.egress.notices_service, agent.egress.user)
        if agent.settings.notify:
            unit, user = agent.notify_service, agent.notify_user
            yield ExpectedService("notifier", unit, user, NOTIFIER_MAX_EXPOSURE, runs_commands=True)
    yield ExpectedService("renderer", layout.RENDERER_UNIT, layout.RENDERER_USER, has_network=False)
    if page := target.page:
        yield ExpectedService("page", page.service, page.user, has_network=False)
        for agent in page.agents:
            yield ExpectedService(
                "reader of activity", agent.activity_service, agent.gate_user, has_network=False
            )
        yield ExpectedService(
            "page's helper", page.helper_service, ROOT, has_network=False, runs_commands=True
        )


def service_users(target: Target) -> list[str]:
    return list(dict.fromkeys(x.user for x in expected_services(target) if x.user != ROOT))


def unit_users(target: Target) -> dict[str, str]:
    """The user of each service unit, including those that run as an agent's user."""
    return {
        **{agent.openclaw_service: agent.user for agent in target.agents if agent.settings.openclaw},
        **{routine.service: agent.user for agent in target.agents for routine in agent.routines},
        **{service.unit: service.user for service in expected_services(target)},
    }
