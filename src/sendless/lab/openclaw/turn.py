"""One turn of an agent, against the gateway that the kit started."""

import secrets
import shlex
import subprocess

from sendless.errors import BadInput, SendlessError
from sendless.lab.host import Host
from sendless.lab.programs import wait_until
from sendless.site import layout

IS_READY = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1], timeout=10)"


def run_turn(host: Host, agent: layout.Agent, message: str) -> subprocess.CompletedProcess[str]:
    """In a new session, as the agent's user, with the environment of the gateway's unit."""
    openclaw = agent.settings.openclaw
    if openclaw is None:
        raise BadInput(f"agents.{agent.name}", "This agent has no openclaw table.")

    def unit(name: str) -> str:
        return str(host.exec("systemctl", "show", "-P", name, agent.openclaw_service).stdout.strip())

    def ready() -> bool:
        return (
            host.exec("python3", "-IS", "-c", IS_READY, f"http://127.0.0.1:{openclaw.port}/readyz").returncode
            == 0
        )

    wait_until(lambda: unit("ActiveState") not in ("active", "activating") or ready(), 300, pause=1)
    if not ready():
        journal = host.exec("journalctl", "--lines=15", "--output=cat", "--unit", agent.openclaw_service)
        raise SendlessError(host.name, f"{agent.openclaw_service} is not ready:\n{journal.stdout}")

    return host.exec(
        "systemd-run",
        "--pipe",
        "--quiet",
        "--collect",
        f"--uid={agent.user}",
        # systemd reads the files itself, so that no secret is in an argument.
        f"--property=EnvironmentFile={agent.gateway_env}",
        f"--property=EnvironmentFile=-{agent.secrets_env}",
        *(f"--setenv={setting}" for setting in shlex.split(unit("Environment"))),
        openclaw.command,
        "agent",
        f"--session-key=agent:main:lab-{secrets.token_hex(4)}",
        f"--message={message.replace('$', '$$')}",  # systemd would expand $NAME
    )
