"""A timer for each agent that has a schedule. Each run gives the agent's gateway the schedule's prompt."""

from collections.abc import Iterator
from functools import partial

from sendless.converge.resources import User
from sendless.host.agent.schedule import ScheduleConfig
from sendless.roles.service import Config, Program, Service, service
from sendless.roles.services import gateway
from sendless.site.layout import Target


@service()
def schedules(target: Target) -> Iterator[Service]:
    for agent in target.agents:
        if (schedule := agent.settings.schedule) and (openclaw := agent.settings.openclaw):
            home, config, hours = target.home(agent), f"{agent.etc}/schedule.json", agent.settings.hours
            settings = ScheduleConfig(
                command=openclaw.command, port=openclaw.port, prompt=schedule.prompt, hours=hours
            )
            yield Service(
                unit=agent.schedule_service,
                description=f"sendless scheduled turn of the agent {agent.name}",
                user=User(agent.user, home),
                program=Program("turn", "sendless.host.agent.schedule", uses_wheels=True),
                arguments=(config,),
                config=Config(config, partial(str, settings.model_dump_json(indent=2) + "\n")),
                credentials=gateway.credentials(agent),
                agent=agent.name,
                stopped_by_pause=True,
                start="timer",
                interval=schedule.every,
                sandbox="basic",
                # Not Requires: a run never starts a gateway that somebody has stopped.
                unit_settings={"Requisite": agent.openclaw_service, "After": agent.openclaw_service},
                settings={
                    **gateway.openclaw_settings(agent, home),
                    "Type": "oneshot",
                    "StandardOutput": "null",  # The answer may quote mail, which must not reach the journal.
                    "StandardError": "journal",
                    "ReadWritePaths": home,
                    "TimeoutStartSec": "20min",
                    "SuccessExitStatus": "143 SIGTERM",
                },
            )
