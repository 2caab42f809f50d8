"""Each agent's OpenClaw gateway, under a program, a config and a unit that the agent cannot change."""

import json
from collections.abc import Iterator

from sendless.converge import takeover
from sendless.converge.operations import ensure, role, tidy
from sendless.converge.resources import Directory, File, OpenClawConfig, OpenClawFolder, Resource, Unit
from sendless.openclaw.config import config_for
from sendless.roles.units import unit_file
from sendless.site import layout, openclaw_pins
from sendless.site.layout import OPENCLAW_COMMAND, Agent, Target
from sendless.templates import render


@role("Earlier OpenClaw")
def take_over() -> None:
    """First of all, so that no gateway outside the policy is running when the gate opens to its user."""
    tidy(takeover.changes)


@role("OpenClaw")
def deploy_openclaw(target: Target) -> None:
    ensure(describe(target))


def describe(target: Target) -> Iterator[Resource]:
    gateways = [(agent, agent.settings.openclaw) for agent in target.agents if agent.settings.openclaw]
    if gateways:
        launcher = render("opt/sendless/bin/launcher.j2", module="root.openclaw_command", path=[layout.LIB])
        yield File(path=OPENCLAW_COMMAND, content=launcher, mode=0o755)
    on_our_copy = [agent for agent, openclaw in gateways if openclaw.command == openclaw_pins.COMMAND]
    if on_our_copy:
        yield Directory(path=openclaw_pins.FOLDERS)
        yield OpenClawFolder(
            path=openclaw_pins.FOLDER,
            sha256=openclaw_pins.PINS[target.platform.arch].sha256,
            restarts=tuple(agent.openclaw_service for agent in on_our_copy),
        )
    for agent, openclaw in gateways:
        home = target.home(agent)
        yield OpenClawConfig(
            path=agent.openclaw_config,
            content=json.dumps(config_for(agent, home), indent=2) + "\n",
            group=agent.user,
            mode=0o640,
            restarts=agent.gateway_units,
            command=openclaw.command,
            user=agent.user,
            environment=environment(agent, home),
        )
        values = {"agent": agent, "command": openclaw.command, "home": home}
        yield unit_file(
            agent.openclaw_service, agent.gateway_units, environment=environment(agent, home), **values
        )
    yield from (unit for agent in target.agents for unit in gateway_unit(agent))


def gateway_unit(agent: Agent) -> Iterator[Unit]:
    if openclaw := agent.settings.openclaw:
        yield Unit(agent.openclaw_service, ready_url=f"http://127.0.0.1:{openclaw.port}/readyz")


def environment(agent: Agent, home: str) -> dict[str, str]:
    """Every switch is set here, because the agent's own .env file fills in any variable that is not."""
    return {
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
