"""The approvers' way in: a second socket on each gate, and the program that they run."""

from collections.abc import Iterator

from sendless.converge.operations import ensure, role
from sendless.converge.resources import Directory, Group, Resource, Socket
from sendless.host.gate.config import REVIEW_SOCKET, Review
from sendless.roles.runtime import launcher
from sendless.roles.units import unit_file
from sendless.site import layout
from sendless.site.layout import Agent, Target


@role("Approvers")
def deploy_review(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    agents = [agent for agent in target.agents if agent.approvers]
    if agents:
        yield launcher("review", "review.main", layout.VENDOR)
        yield Directory(path=f"{layout.RUN}/review")
    for agent in agents:
        both = (agent.review_socket_unit, agent.gate_service)
        yield Group(agent.review_group, members=agent.approvers, enlists=True)
        yield unit_file(agent.review_socket_unit, both, agent=agent, descriptor=REVIEW_SOCKET)
        yield Socket(path=agent.review_socket, group=agent.review_group, restarts=both)


def gate_settings(agent: Agent) -> Review:
    return Review(
        approvers=agent.approvers,
        expiry=agent.settings.approvals_expire,
        send_lanes=agent.send_lanes,
        notify_socket=agent.notify_socket if agent.settings.notify else None,
    )
