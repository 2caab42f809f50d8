"""`sendless reset-store`."""

from functools import partial
from pathlib import Path

import click

from sendless.audit.escaping import printable
from sendless.cli.common import json_option, limit_option, out, print_json, site_option, yes_option
from sendless.cli.prompts import confirm
from sendless.credentials.operator import user_at_hostname
from sendless.errors import BadInput, SendlessError, suggest
from sendless.host.common.stores import Store
from sendless.host.root.apply.stores import ResetRequest, reset_stores
from sendless.host.root.audit.activity import check_log
from sendless.host.root.audit.facts import StoreCheck
from sendless.host.root.audit.stores import TIMEOUT_SECONDS, StoresRequest, check_stores
from sendless.host.root.confine import SET_ASIDE
from sendless.progress import progress
from sendless.roles.scope import agent_scope
from sendless.site.layout import Target, agents_on
from sendless.site.load import load_site, select_hosts
from sendless.site.model import Site
from sendless.site.values import quoted
from sendless.ssh import fleet, remote
from sendless.ssh.connection import Connection


@click.command("reset-store")
@click.argument("name")
@site_option
@limit_option
@json_option
@yes_option
def reset_store(name: str, site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Give up the damaged stores of the agent NAME, or of the send lane of the mailbox NAME.

    Each is set aside on the host and replaced by an empty one, so a used idempotency key can write again. If
    you have a copy, put that back instead. A store that is whole is never touched. Needs no Vault.
    """
    site = load_site(site_file)
    found = {host: _damaged(site, host, stores) for host, stores in _stores_of(site, name, limit).items()}
    if not (damaged := {host: stores for host, stores in found.items() if stores}):
        raise BadInput(name, "none of its stores is damaged, so nothing was changed.")
    confirm("Set aside what is damaged, and start empty?", yes)
    hosts = {}
    for host, stores in damaged.items():
        request = ResetRequest(stores, user_at_hostname())
        reset = partial(remote.call, function=reset_stores, request=request, timeout=TIMEOUT_SECONDS)
        moved = fleet.on_host(site, host, reset)
        hosts[host] = {"reset": [str(store.path) for store in stores], "set_aside": moved}
        if not as_json:
            kept = f" The old files are in {SET_ASIDE}." if moved else ""
            out.print(f"{host}: started an empty {', '.join(store.schema.file for store in stores)}.{kept}")
    if as_json:
        print_json({"format": 1, "name": name, "hosts": hosts})


def _stores_of(site: Site, name: str, limit: tuple[str, ...]) -> dict[str, list[Store]]:
    """By host."""
    by_name: dict[str, dict[str, list[Store]]] = {}
    for host in select_hosts(site, limit):
        for store in Target(site, host).stores:
            by_name.setdefault(store.path.parent.name, {}).setdefault(host, []).append(store)
    if name not in by_name:
        cause = f"{quoted(name)} is neither an agent nor a mailbox with a send lane."
        raise BadInput("NAME", cause, suggest(name, by_name))
    return by_name[name]


def _damaged(site: Site, host: str, stores: list[Store]) -> list[Store]:
    """Says of each what is wrong, and what an empty one puts at risk."""

    def check(connected: Connection) -> dict[str, StoreCheck]:
        checks = remote.call(connected, check_stores, StoresRequest(stores), timeout=TIMEOUT_SECONDS)
        for agent in agents_on(site, host):
            if checks.get(agent.activity_log) == StoreCheck(None):
                found = remote.call(connected, check_log, agent_scope(agent), timeout=TIMEOUT_SECONDS)
                checks[agent.activity_log] = found
        return checks

    checks, damaged = fleet.on_host(site, host, check), []
    for store in stores:
        if (found := checks[str(store.path)]).damaged:
            damaged.append(store)
            progress.print(printable(f"{host}: {found.problem}"))
            progress.print(f"  With an empty one, {store.schema.risk}.", style="yellow")
        elif found.problem:
            raise SendlessError(host, printable(found.problem), "Nothing was changed.")
    return damaged
