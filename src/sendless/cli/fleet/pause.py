"""`pause` and `resume`."""

from dataclasses import asdict
from pathlib import Path

import click

from sendless.audit.escaping import printable
from sendless.cli.common import json_option, out, print_json, site_option, yes_option
from sendless.converge import root_guard
from sendless.credentials.operator import user_at_hostname
from sendless.errors import SendlessError
from sendless.host.root.apply.pause_agent import PauseRequest, PauseResult, pause_agent
from sendless.host.root.apply.resume_agent import resume_agent
from sendless.host.root.apply.system import COMMAND_TIMEOUT
from sendless.roles import services
from sendless.site import layout
from sendless.site.layout import Target, named_agent
from sendless.site.load import load_site
from sendless.ssh import fleet, remote
from sendless.ssh.connection import Connection
from sendless.workflows.status import run_self_checks


@click.command()
@click.argument("agent")
@site_option
@json_option
@yes_option
def pause(agent: str, site_file: Path, as_json: bool, yes: bool) -> None:
    """Cut AGENT off at once, open connections included. It outlasts a reboot and an apply. Needs no Vault."""
    _set_paused(agent, site_file, as_json, paused=True)


@click.command()
@click.argument("agent")
@site_option
@json_option
@yes_option
def resume(agent: str, site_file: Path, as_json: bool, yes: bool) -> None:
    """Undo a pause, unless AGENT could become root or its host still fails the self-check that paused it."""
    _set_paused(agent, site_file, as_json, paused=False)


def _set_paused(name: str, site_file: Path, as_json: bool, *, paused: bool) -> None:
    site = load_site(site_file)
    host, agent = named_agent(site, name)
    stopped = [x for x in services.on(Target(site, host)) if x.agent == name and x.stopped_by_pause]
    units = tuple(unit for service in stopped for unit in (service.unit, *service.active_units))
    ready_urls = {service.unit: service.ready_url for service in stopped if service.ready_url}
    request = PauseRequest(name, units, layout.UNITS, user_at_hostname(), ready_urls)

    def work(connected: Connection) -> PauseResult:
        if paused:
            return remote.call(connected, pause_agent, request)
        root_guard.require_no_route(connected, agent)
        if findings := run_self_checks(connected, Target(site, host), name):
            cause = printable(f"its self-check still fails {findings[0].control}: {findings[0].text}.")
            raise SendlessError(host, cause, "`sendless verify` says how to mend that. Nothing was resumed.")
        return remote.call(connected, resume_agent, request, timeout=COMMAND_TIMEOUT)

    result = fleet.on_host(site, host, work)
    if as_json:
        print_json({"format": 1, "agent": name, "host": host, "paused": paused, **asdict(result)})
    elif paused:
        out.print(f"{name} is paused on {host}. `sendless resume {name}` undoes this.")
    else:
        out.print(f"{name} is running on {host}.")
