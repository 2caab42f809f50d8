"""Each agent's OpenClaw gateway, under a program, a config and a unit that the agent cannot change."""

import json
from collections.abc import Iterator
from functools import partial

from sendless.converge import resources as r
from sendless.openclaw.config import config_for
from sendless.roles.service import Program, Service, Settings, service
from sendless.site import layout, openclaw_pins
from sendless.site.layout import Agent, Target

CLOSED: Settings = {
    # No daemon's socket is in sight, whether or not the kit knows what it would do for a caller.
    "TemporaryFileSystem": "/run:ro",
    "BindReadOnlyPaths": layout.RUN,
    "InaccessiblePaths": "-/var/lib/sss -/var/lib/samba -/var/snap",
    # The firewall goes by a socket's owner. This also stops what a socket sends once it is closed.
    "IPAddressDeny": "any",
    "IPAddressAllow": "localhost",
}


@service(role="openclaw")
def gateways(target: Target) -> Iterator[Service]:
    for agent in target.agents:
        if openclaw := agent.settings.openclaw:
            home = target.home(agent)
            # The egress socket is not wanted, or a gateway that restarts would bring back a retired one.
            sockets = agent.gate_socket_unit + (f" {agent.egress.socket_unit}" if agent.egress else "")
            yield Service(
                unit=agent.openclaw_service,
                description=f"OpenClaw gateway of the agent {agent.name}",
                user=r.User(agent.user, home),
                program=openclaw.command,
                arguments=("gateway", "run"),
                credentials=credentials(agent),
                resources=partial(_resources, target, agent, openclaw.command),
                commands=(Program("openclaw", "sendless.host.root.openclaw_command"),),
                agent=agent.name,
                stopped_by_pause=True,
                ready_url=f"http://127.0.0.1:{openclaw.port}/readyz",
                sandbox="basic",
                unit_settings={
                    "BindsTo": layout.FIREWALL_UNIT,
                    "Wants": "network-online.target",
                    "After": f"{layout.FIREWALL_UNIT} {sockets} network-online.target",
                },
                settings={
                    **openclaw_settings(agent, home),
                    "ReadWritePaths": f"{home} {agent.outbox}",
                    # It prints the answer to each scheduled turn, which may quote mail. It has its own log.
                    "StandardOutput": "null",
                    "StandardError": "journal",
                    "Restart": "always",
                    "RestartSec": 5,
                    "RestartPreventExitStatus": 78,  # a config that OpenClaw refuses
                    "SuccessExitStatus": 143,  # when it is told to stop
                    "KillMode": "mixed",
                    "OOMPolicy": "continue",
                    "TimeoutStopSec": 330,
                },
                also_wanted_by=(layout.FIREWALL_UNIT,),  # so that the gateway comes back when that does
            )


def credentials(agent: Agent) -> tuple[r.Secret, ...]:
    return r.GatewayToken(path=agent.gateway_env), r.AgentSecrets(path=agent.secrets_env, agent=agent.name)


def openclaw_settings(agent: Agent, home: str) -> Settings:
    """For any unit that runs OpenClaw as the agent."""
    return {
        "WorkingDirectory": agent.etc,  # Root's, because OpenClaw reads a .env file in its working directory.
        "Environment": [f"{name}={value}" for name, value in _environment(agent, home).items()],
        "UMask": "0027",
        "RestrictAddressFamilies": "AF_UNIX AF_INET AF_INET6 AF_NETLINK",
        **(CLOSED if agent.settings.is_closed else {}),
    }


def _resources(target: Target, agent: Agent, command: str) -> Iterator[r.Resource]:
    home, restarts = target.home(agent), (agent.openclaw_service,)
    if command == openclaw_pins.COMMAND:
        sha256 = openclaw_pins.PINS[target.platform.arch].sha256
        yield r.OpenClawFolder(path=openclaw_pins.FOLDER, sha256=sha256, restarts=restarts)
    yield r.OpenClawConfig(
        path=agent.openclaw_config,
        content=json.dumps(config_for(agent, home), indent=2) + "\n",
        group=agent.user,
        mode=0o640,
        restarts=restarts,
        command=command,
        user=agent.user,
        environment=_environment(agent, home),
    )


def _environment(agent: Agent, home: str) -> dict[str, str]:
    """Every switch is set here, because the agent's own .env file fills in any variable that is not."""
    # Unasked, OpenClaw fetches the plugin of any provider whose variable is set, and would raise an alarm.
    offline = agent.settings.is_closed and not agent.settings.allow_hosts
    return {
        **({"npm_config_offline": "true"} if offline else {}),
        "HOME": home,
        "PATH": layout.AGENT_PATH,
        "DO_NOT_TRACK": "1",
        "NODE_EXTRA_CA_CERTS": "/etc/ssl/certs/ca-certificates.crt",  # Node ignores the host's trust store
        "OPENCLAW_CONFIG_PATH": agent.openclaw_config,
        "OPENCLAW_STATE_DIR": f"{home}/.openclaw",
        "OPENCLAW_CONFIG_READONLY": "1",
        "OPENCLAW_DISABLE_BONJOUR": "1",
        "OPENCLAW_NO_AUTO_UPDATE": "1",
        "OPENCLAW_NO_RESPAWN": "1",
        "OPENCLAW_OFFLINE": "1",
        "OPENCLAW_SKIP_GMAIL_WATCHER": "1",
        "OPENCLAW_SERVICE_REPAIR_POLICY": "external",
        "OPENCLAW_SUPERVISOR_MODE": "external",
    }
