"""An egress service for each closed agent that has somewhere to go. It holds the agent's keys."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from sendless.converge.resources import EgressKeys, User
from sendless.host.egress.config import CREDENTIAL_NAME, EgressConfig
from sendless.openclaw.config import routing_for
from sendless.roles.service import Config, Program, Service, SocketUnit, service
from sendless.site import layout
from sendless.site.layout import Agent, Egress, Target


@service(role="gates")
def egress_services(target: Target) -> Iterator[Service]:
    for agent in target.agents:
        if egress := agent.egress:
            local = {"IPAddressDeny": "any", "IPAddressAllow": "localhost"}
            yield Service(
                unit=egress.service,
                description=f"sendless egress service of the agent {agent.name}",
                user=User(egress.user, "/nonexistent"),
                program=Program("egress", "sendless.host.egress.main", uses_wheels=True),
                arguments=(egress.config,),
                config=Config(egress.config, partial(_config_text, agent, egress)),
                credentials=(EgressKeys(path=egress.credential, name=CREDENTIAL_NAME, agent=agent.name),),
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
                    "RestrictAddressFamilies": "AF_UNIX AF_INET AF_INET6",
                    "NoExecPaths": "/tmp /var/tmp /dev/shm",
                    "RemoveIPC": "yes",
                },
                also_wanted_by=(layout.FIREWALL_UNIT,),
            )


def _config_text(agent: Agent, egress: Egress) -> str:
    routes, hosts = routing_for(agent).routes, list(agent.settings.allow_hosts)
    return (
        json.dumps(asdict(EgressConfig(egress.authority, routes, hosts, egress.gate_socket)), indent=2) + "\n"
    )
