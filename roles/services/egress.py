"""An egress service for each closed agent that has somewhere to go. It holds the agent's keys.

With `notify_chat` it has a second unit, which a pause does not stop and the agent cannot reach.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from sendless.converge.resources import EgressKeys, User
from sendless.host.common.remote_call import to_json
from sendless.host.egress.config import CREDENTIAL_NAME, ChatNoticesConfig, EgressConfig
from sendless.openclaw.config import routing_for
from sendless.openclaw.owners_chat import bot_route, owners_chat
from sendless.roles.service import Config, Program, Service, Settings, SocketUnit, service
from sendless.site import layout
from sendless.site.layout import Agent, Egress, Target

_SANDBOX: Settings = {
    "RestrictAddressFamilies": "AF_UNIX AF_INET AF_INET6",
    "NoExecPaths": "/tmp /var/tmp /dev/shm",
    "RemoveIPC": "yes",
}


@service(role="gates")
def egress_services(target: Target) -> Iterator[Service]:
    for agent in target.agents:
        if egress := agent.egress:
            local = {"IPAddressDeny": "any", "IPAddressAllow": "localhost"}
            keys = EgressKeys(path=egress.credential, name=CREDENTIAL_NAME, agent=agent.name)
            if agent.chat_socket:
                yield _chat_notices(agent, egress, keys)
            yield Service(
                unit=egress.service,
                description=f"sendless egress service of the agent {agent.name}",
                user=User(egress.user, "/nonexistent"),
                program=Program("egress", "sendless.host.egress.main", uses_wheels=True),
                arguments=(egress.config,),
                config=Config(egress.config, partial(_config_text, agent, egress)),
                credentials=(keys,),
                sockets=(SocketUnit(unit=egress.socket_unit, address=egress.authority, settings=local),),
                agent=agent.name,
                stopped_by_pause=True,
                # The firewall is what keeps other users from its port, and so from spending its keys.
                unit_settings={"BindsTo": layout.FIREWALL_UNIT, "After": layout.FIREWALL_UNIT},
                settings={
                    "Type": "notify",
                    "Restart": "always",
                    "RestartSec": 2,
                    "MemoryMax": "1G",
                    "TasksMax": 300,
                    **_SANDBOX,
                },
                also_wanted_by=(layout.FIREWALL_UNIT,),
            )


def _chat_notices(agent: Agent, egress: Egress, keys: EgressKeys) -> Service:
    path, socket_unit = f"{agent.etc}/chat-notices.json", f"sendless-chat-notices@{agent.name}.socket"

    def config_text() -> str:
        accounts, chat = {lane.mailbox: lane.account for lane in agent.lanes}, owners_chat(agent).id
        config = ChatNoticesConfig(
            agent.name, agent.gate_user, bot_route(agent), chat, accounts, agent.page_url
        )
        return to_json(config, indent=2) + "\n"

    return Service(
        unit=egress.notices_service,
        description=f"sendless notices to the chat of the agent {agent.name}",
        user=User(egress.user, "/nonexistent"),
        program=Program("chat-notices", "sendless.host.egress.chat_notices", uses_wheels=True),
        arguments=(path,),
        config=Config(path, config_text),
        credentials=(keys,),
        sockets=(SocketUnit(unit=socket_unit, address=egress.notices_socket, group=agent.gate_user),),
        agent=agent.name,
        start="socket",
        settings={"MemoryMax": "256M", "TasksMax": 16, **_SANDBOX},
    )


def _config_text(agent: Agent, egress: Egress) -> str:
    routes, hosts = routing_for(agent).routes, list(agent.settings.allow_hosts)
    return (
        json.dumps(asdict(EgressConfig(egress.authority, routes, hosts, egress.gate_socket)), indent=2) + "\n"
    )
