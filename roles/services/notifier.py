"""A notifier for each agent that has a `notify` command. It starts when the gate has a notice."""

import json
from collections.abc import Iterator
from functools import partial

from sendless.converge.resources import User
from sendless.roles.service import Config, Program, Service, SocketUnit, service
from sendless.site.layout import Agent, Target


@service()
def notifiers(target: Target) -> Iterator[Service]:
    for agent in (agent for agent in target.agents if agent.settings.notify):
        config, socket_unit = f"{agent.etc}/notify.json", f"sendless-notify@{agent.name}.socket"
        yield Service(
            unit=agent.notify_service,
            description=f"sendless notices about the agent {agent.name}",
            user=User(agent.notify_user, "/nonexistent"),
            program=Program("notify", "sendless.host.notifier.main"),
            arguments=(config,),
            config=Config(config, partial(_config_text, agent)),
            sockets=(SocketUnit(unit=socket_unit, address=agent.notify_socket, group=agent.gate_user),),
            agent=agent.name,
            start="socket",
            sandbox="basic",  # The command is the operator's, and may be written in anything.
            settings={
                "MemoryMax": "512M",
                "TasksMax": 128,
                "RestrictAddressFamilies": "AF_UNIX AF_INET AF_INET6",
                "ProtectHome": "yes",
                "RestrictSUIDSGID": "yes",
            },
        )


def _config_text(agent: Agent) -> str:
    settings = {"agent": agent.name, "gate": agent.gate_user, "command": agent.settings.notify}
    return json.dumps(settings | ({"page_url": agent.page_url} if agent.page_url else {}), indent=2) + "\n"
