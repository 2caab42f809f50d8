"""For an agent on another machine: a port that systemd opens for the gate, a TLS key, and a token's hash."""

from collections.abc import Iterator

from sendless.converge.operations import ensure, role
from sendless.converge.resources import BearerHash, Directory, ListenerKey, Resource
from sendless.host.gate.config import HTTPS_SOCKET
from sendless.roles.units import unit_file
from sendless.site import layout
from sendless.site.layout import Agent, Target


@role("Listeners")
def deploy_listeners(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    """The gate's role starts the socket unit, together with the gate."""
    if any(agent.listener for agent in target.agents):
        yield Directory(path=layout.LISTENERS)
    for agent in target.agents:
        if listener := agent.listener:
            yield ListenerKey(path=listener.credential, agent=agent.name, restarts=(agent.gate_service,))
            yield from bearer_hash(agent)
            both = (listener.socket_unit, agent.gate_service)
            yield unit_file(
                listener.socket_unit, both, agent=agent, remote=listener.settings, descriptor=HTTPS_SOCKET
            )


def bearer_hash(agent: Agent) -> Iterator[BearerHash]:
    if agent.listener:
        yield BearerHash(path=agent.listener.bearer, agent=agent.name, group=agent.gate_user)
