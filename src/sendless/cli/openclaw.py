"""`sendless openclaw`: OpenClaw's own command, on the agent's host."""

import os
import shlex
import sys
from pathlib import Path

import click

from sendless.cli.common import site_option
from sendless.errors import BadInput, suggest
from sendless.site.layout import OPENCLAW_COMMAND
from sendless.site.load import load_site
from sendless.ssh.command import Destination, ssh_command


@click.command()
@site_option
@click.argument("agent")
@click.argument("arguments", nargs=-1, metavar="-- ARGS...")
def openclaw(site_file: Path, agent: str, arguments: tuple[str, ...]) -> None:
    """Run OpenClaw's own command with the user, environment and sandbox of AGENT's gateway.

    For example: sendless openclaw assistant -- channels status
    """
    site = load_site(site_file)
    if agent not in site.agents:
        raise BadInput(agent, "This is not an agent of this site.", suggest(agent, site.agents))
    if not site.agents[agent].openclaw:
        raise BadInput(f"agents.{agent}", "This agent does not run OpenClaw.", "Give it an openclaw table.")
    terminal = sys.stdin.isatty() and sys.stdout.isatty()
    sudo = "sudo" if terminal else "sudo -n"
    command = shlex.join([OPENCLAW_COMMAND, agent, *arguments])
    remote = f'$([ "$(id -u)" = 0 ] || echo {sudo}) {command}'
    host = next(name for name, settings in site.hosts.items() if agent in settings.agents)
    ssh, *rest = ssh_command(Destination.of(site, host), may_ask=terminal)
    os.execvp(ssh, [ssh, "-t" if terminal else "-T", *rest, remote])
