"""`pause` and `resume`."""

from pathlib import Path

import click

from sendless.cli.common import json_option, out, print_json, site_option, yes_option
from sendless.credentials.vault.lock import operator
from sendless.site import layout
from sendless.site.layout import named_agent
from sendless.site.load import load_site
from sendless.ssh import bundle, fleet


@click.command()
@click.argument("agent")
@site_option
@json_option
@yes_option
def pause(agent: str, site_file: Path, as_json: bool, yes: bool) -> None:
    """Cut AGENT off at once, open connections included. It outlasts a reboot and an apply. Needs no Vault."""
    _switch(agent, site_file, as_json, paused=True)


@click.command()
@click.argument("agent")
@site_option
@json_option
@yes_option
def resume(agent: str, site_file: Path, as_json: bool, yes: bool) -> None:
    """Undo a pause."""
    _switch(agent, site_file, as_json, paused=False)


def _switch(name: str, site_file: Path, as_json: bool, *, paused: bool) -> None:
    site = load_site(site_file)
    host, _ = named_agent(site, name)
    ask = {"agent": name, "pause": paused, "units": layout.UNITS, "by": operator()}
    answer = fleet.on_host(site, host, bundle.program("sendless.host.root.apply.pausing", ask))
    if as_json:
        print_json({"format": 1, "agent": name, "host": host, "paused": paused, **answer})
    elif paused:
        out.print(f"{name} is paused on {host}. `sendless resume {name}` undoes this.")
    else:
        out.print(f"{name} is running on {host}.")
