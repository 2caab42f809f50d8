"""Work with nobody watching: a timer that starts an agent's turns, and a command that calls a person."""

import json
from collections.abc import Iterator

from sendless.converge.operations import ensure, role
from sendless.converge.resources import Directory, File, Group, Resource, Socket, Unit, User
from sendless.host.agent.schedule import Turn
from sendless.roles.openclaw import environment
from sendless.roles.runtime import launcher
from sendless.roles.units import unit_file
from sendless.site import layout
from sendless.site.layout import Agent, Target


@role("Schedules and notices")
def deploy_unattended(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    if any(agent.settings.notify for agent in target.agents):
        yield from (launcher("notify", "notifier.main"), Directory(path=f"{layout.RUN}/notify"))
    if any(agent.settings.schedule for agent in target.agents):
        yield launcher("turn", "agent.schedule", layout.VENDOR)
    for agent in target.agents:
        yield from _notices(agent)
        yield from _schedule(agent, target.home(agent))


def _notices(agent: Agent) -> Iterator[Resource]:
    if not agent.settings.notify:
        return
    user, socket = agent.notify_user, (agent.notify_socket_unit,)
    settings = {"agent": agent.name, "gate": agent.gate_user, "command": agent.settings.notify}
    yield from (Group(user), User(user, "/nonexistent"))
    yield File(
        path=agent.notify_config, content=json.dumps(settings, indent=2) + "\n", group=user, mode=0o640
    )
    yield unit_file(agent.notify_service, socket, agent=agent)
    yield unit_file(agent.notify_socket_unit, socket, agent=agent)
    yield Socket(path=agent.notify_socket, group=agent.gate_user, restarts=socket)
    yield Unit(agent.notify_socket_unit)


def _schedule(agent: Agent, home: str) -> Iterator[Resource]:
    schedule, openclaw = agent.settings.schedule, agent.settings.openclaw
    if not (schedule and openclaw):
        return
    timer = (agent.schedule_timer,)
    turn = Turn(
        command=openclaw.command, port=openclaw.port, prompt=schedule.prompt, hours=agent.settings.hours
    )
    yield File(
        path=agent.schedule_config,
        content=turn.model_dump_json(indent=2) + "\n",
        group=agent.user,
        mode=0o640,
    )
    yield unit_file(
        agent.schedule_service, timer, agent=agent, home=home, environment=environment(agent, home)
    )
    yield unit_file(agent.schedule_timer, timer, agent=agent, every=schedule.every)
    yield Unit(agent.schedule_timer)
