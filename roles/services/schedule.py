"""A timer for each of an agent's routines, and one for its `schedule`. A run gives its gateway a prompt."""

from collections.abc import Iterator
from functools import partial

from sendless.converge.resources import Directory, User
from sendless.host.agent.schedule import Delivery, ScheduleConfig
from sendless.host.common import routine_runs
from sendless.host.root.apply.routines import RoutineQuery
from sendless.openclaw.owners_chat import owners_chat
from sendless.roles.service import Config, Program, Service, service
from sendless.roles.services import gateway
from sendless.site.layout import Agent, Routine, Target

TURN = Program("turn", "sendless.host.agent.schedule", uses_wheels=True)
RECORD = Program("record-run", "sendless.host.root.record_run")


@service(data=(routine_runs.FOLDER,))
def schedules(target: Target) -> Iterator[Service]:
    return (_service(target, agent, routine) for agent in target.agents for routine in agent.routines)


def queries(agent: Agent) -> list[RoutineQuery]:
    zone = agent.settings.zone
    return [
        RoutineQuery(x.settings.name, x.settings.describe(zone), agent.name, x.service, x.timer, x.record)
        for x in agent.routines
    ]


def _service(target: Target, agent: Agent, routine: Routine) -> Service:
    home, clock = target.home(agent), routine.settings.clock
    kind = f"routine {routine.settings.slug}" if routine.delivers else "scheduled turn"
    return Service(
        unit=routine.service,
        description=f"sendless {kind} of the agent {agent.name}",
        user=User(agent.user, home),
        program=TURN,
        arguments=(routine.config,),
        config=Config(routine.config, partial(_config_text, agent, routine)),
        credentials=gateway.credentials(agent),
        resources=lambda: [Directory(path=routine_runs.FOLDER)],
        commands=(RECORD,),
        agent=agent.name,
        stopped_by_pause=True,
        start="timer",
        interval=routine.settings.every or 0,
        calendar=clock.calendar_events(agent.settings.zone) if clock else (),
        sandbox="basic",
        # Not Requires: a run never starts a gateway that somebody has stopped.
        # Not Requisite: a run that systemd refuses to start leaves no record.
        unit_settings={"After": agent.openclaw_service},
        settings={
            **gateway.openclaw_settings(agent, home),
            "Type": "oneshot",
            "ExecStopPost": f"!{RECORD.path} {routine.record} {agent.name}",  # As root, in the same sandbox.
            "StandardOutput": "null",
            "StandardError": "journal",
            "ReadWritePaths": f"{home} {routine_runs.FOLDER}",
            "TimeoutStartSec": "20min",
            "SuccessExitStatus": f"{routine_runs.Exit.SKIPPED:d} SIGTERM",
        },
    )


def _config_text(agent: Agent, routine: Routine) -> str:
    openclaw = agent.settings.openclaw
    assert openclaw
    chat = owners_chat(agent) if routine.delivers else None
    config = ScheduleConfig(
        command=openclaw.command,
        port=openclaw.port,
        prompt=routine.settings.prompt,
        hours=agent.settings.hours,
        delivery=Delivery(account=chat.account, chat=chat.id) if chat else None,
    )
    return config.model_dump_json(indent=2) + "\n"
