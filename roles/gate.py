"""A gate for each agent: its MCP server, with no token and no network."""

from collections.abc import Iterator
from posixpath import dirname

from sendless.converge.operations import ensure, role
from sendless.converge.resources import Directory, File, Resource, Socket, Unit, Wheels
from sendless.host.gate.config import GateConfig, LaneAddress, Mailbox, RemoteConfig
from sendless.host.policy.model import Policy
from sendless.roles.lanes import lane_config
from sendless.roles.review import gate_settings
from sendless.roles.units import unit_file
from sendless.site import layout, sharing
from sendless.site.layout import Agent, Target


@role("Gates")
def deploy_gates(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    shared = (
        f"{layout.ETC}/agents",
        f"{layout.RUN}/gates",
        layout.GATE_STATES,
        layout.AGENT_FILES,
        layout.WHEELS,
    )
    yield from (Directory(path=path) for path in shared)
    yield Wheels(
        path=layout.VENDOR, kept=layout.WHEELS, restarts=tuple(a.gate_service for a in target.agents)
    )
    for agent in target.agents:
        gate, service, both = (
            agent.gate_user,
            (agent.gate_service,),
            (agent.gate_socket_unit, agent.gate_service),
        )
        settings = gate_config(target, agent).model_dump_json(indent=2) + "\n"
        yield Directory(path=agent.etc)
        yield File(path=agent.gate_config, content=settings, group=gate, mode=0o640, restarts=service)
        yield Directory(path=agent.gate_state, owner=gate, group=gate, mode=0o700, restarts=service)
        # Each side writes one folder and reads the other. Setgid gives a new file the reader's group.
        yield Directory(path=dirname(agent.outbox), restarts=service)
        yield Directory(path=agent.outbox, owner=agent.user, group=gate, mode=0o2750, restarts=service)
        yield Directory(path=agent.downloads, owner=gate, group=agent.user, mode=0o2750, restarts=service)
        yield unit_file(agent.gate_service, service, agent=agent)
        yield unit_file(agent.gate_socket_unit, both, agent=agent)
        yield Socket(path=agent.gate_socket, group=agent.user, restarts=both)
    yield from (
        Unit(name) for agent in target.agents for name in (*agent.gate_socket_units, agent.gate_service)
    )


def gate_config(target: Target, agent: Agent) -> GateConfig:
    def mailbox(name: str) -> Mailbox:
        lanes = {
            lane.kind: LaneAddress(socket=lane.socket, expected=lane_config(target, lane))
            for lane in agent.lanes
            if lane.mailbox == name
        }
        settings, others = target.site.mailboxes[name], sharing.others(target.site, agent.name, name)
        return Mailbox(account=settings.account, lanes=lanes, catch_all=settings.catch_all, others=others)

    listener = agent.listener
    return GateConfig(
        agent=agent.name,
        user=agent.user,
        state=agent.gate_state,
        outbox=agent.outbox,
        downloads=agent.downloads,
        remote=RemoteConfig(url=listener.settings.url, bearer=listener.bearer) if listener else None,
        mailboxes={name: mailbox(name) for name in agent.settings.mailboxes},
        policy=Policy(**{key: getattr(agent.settings, key) for key in Policy.model_fields}),
        review=gate_settings(agent),
        scheduled=agent.settings.schedule is not None,
    )
