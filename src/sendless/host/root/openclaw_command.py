"""Run OpenClaw's own command with the user, environment and sandbox of an agent's gateway.

sudo sendless-openclaw AGENT ARGS...
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

UNITS = Path("/etc/systemd/system")
# How the gateway itself is started and logged. Every other line of its service holds for the command too.
GATEWAY_ONLY = ("Type=", "Exec", "Restart", "Standard", "SuccessExitStatus=", "TimeoutStopSec=", "#")


def command(unit: str, text: str, arguments: list[str]) -> list[str]:
    """systemd reads the environment files itself, so no secret is in an argument."""
    service = list(_section(text, "[Service]"))
    program = next(line for line in service if line.startswith("ExecStart=")).split()[0].partition("=")[2]
    settings = [
        *(line for line in _section(text, "[Unit]") if line.startswith("BindsTo=")),
        f"JoinsNamespaceOf={unit}",  # OpenClaw's locks are in the gateway's private /tmp
        *(line for line in service if not line.startswith(GATEWAY_ONLY)),
    ]
    return [
        *("systemd-run", "--pty", "--pipe", "--wait", "--quiet", "--collect", "--service-type=exec"),
        f"--description=A command in the sandbox of {unit}",
        *(f"--property={setting}" for setting in settings),
        program,
        *(argument.replace("$", "$$") for argument in arguments),  # systemd would fill in $NAME
    ]


def _section(text: str, wanted: str) -> Iterator[str]:
    section = ""
    for line in filter(None, text.splitlines()):
        if line.startswith("["):
            section = line
        elif section == wanted:
            yield line


def main(arguments: list[str]) -> int:
    if not arguments or os.geteuid():
        print("Usage: sudo sendless-openclaw AGENT ARGS...", file=sys.stderr)
        return 2
    unit = f"sendless-openclaw@{arguments[0]}.service"
    if unit not in os.listdir(UNITS):
        print(
            f"{arguments[0]}: this host has no gateway for that agent. Run `sendless apply`.", file=sys.stderr
        )
        return 2
    return os.execv("/usr/bin/systemd-run", command(unit, (UNITS / unit).read_text(), arguments[1:]))
