"""What the audit expects of each service. It is kept apart from the roles, so that it can catch their errors.

To cover a new service, add it to `expected_services`. The collector then tries every boundary as its user,
and the controls check its account, its sandbox and its processes.
"""

from dataclasses import dataclass

from sendless.site.layout import Target

MAX_EXPOSURE = 2.0
NOTIFIER_MAX_EXPOSURE = 3.5  # it runs the operator's command, so its sandbox has no system call filter


@dataclass(frozen=True)
class ExpectedService:
    """A service with a user of its own."""

    kind: str
    unit: str
    user: str
    has_network: bool = True
    runs_site_command: bool = False  # if so, the children of its main process may be any program
    max_exposure: float = MAX_EXPOSURE  # as `systemd-analyze security` scores it


def expected_services(target: Target) -> list[ExpectedService]:
    gates = [ExpectedService("gate", x.gate_service, x.gate_user, has_network=False) for x in target.agents]
    lanes = [ExpectedService("lane", lane.service, lane.user) for lane in target.lanes]
    notifiers = [
        ExpectedService(
            "notifier",
            x.notify_service,
            x.notify_user,
            runs_site_command=True,
            max_exposure=NOTIFIER_MAX_EXPOSURE,
        )
        for x in target.agents
        if x.settings.notify
    ]
    return [*gates, *lanes, *notifiers]


def unit_users(target: Target) -> dict[str, str]:
    """The user of each service unit, including those that run as an agent's user."""
    return {
        **{agent.openclaw_service: agent.user for agent in target.agents if agent.settings.openclaw},
        **{agent.schedule_service: agent.user for agent in target.agents if agent.settings.schedule},
        **{service.unit: service.user for service in expected_services(target)},
    }
