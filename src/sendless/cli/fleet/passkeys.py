"""`invite` and `passkeys`: who may sign in to a page."""

import io
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import segno
from pydantic import TypeAdapter, ValidationError
from rich.table import Table

from sendless.audit.escaping import printable
from sendless.cli.common import json_option, limit_option, out, print_json, site_option, yes_option
from sendless.credentials.operator import user_at_hostname
from sendless.errors import BadInput, Exit, SendlessError
from sendless.host.common import invitations
from sendless.host.page.store import hash_of
from sendless.host.root.apply.page_command import PageCommand, run_page_command
from sendless.site.layout import Page
from sendless.site.load import load_site, select_hosts
from sendless.site.model import Site
from sendless.site.supervision import Seconds
from sendless.site.values import quoted, require_known
from sendless.ssh import fleet, remote
from sendless.ssh.connection import Connection


@click.command()
@click.argument("owner")
@click.option("--expires", default="1h", metavar="TIME", help='How long it stays open. Default: "1h".')
@site_option
@limit_option
@json_option
def invite(owner: str, expires: str, site_file: Path, limit: tuple[str, ...], as_json: bool) -> None:
    """Print a link and a QR code with which OWNER creates a passkey. They work once.

    An earlier invitation of theirs ends. Whoever opens the link becomes OWNER, so hand it over in person
    or by a channel that no agent reads.
    """
    site, owner = load_site(site_file), owner.strip().lower()
    try:
        seconds = TypeAdapter(Seconds).validate_python(expires)
    except ValidationError as error:
        raise BadInput("--expires", error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    owners = {host: _owners(site, host) for host in _hosts_with_a_page(site, limit)}
    require_known("OWNER", owner, sorted(set().union(*owners.values())), "an owner of an agent there")
    # A host gets only the token's hash.
    tokens = {host: invitations.PREFIX + secrets.token_hex(16) for host in owners if owner in owners[host]}
    arguments = {host: (owner, hash_of(x), str(seconds), user_at_hostname()) for host, x in tokens.items()}
    replies, problems = _run(site, "invite", arguments)
    made = [
        {"host": host, "url": f"{reply['url']}/enrol#{tokens[host]}", "expires": reply["expires"]}
        for host, reply in replies.items()
    ]
    if as_json:
        print_json({"format": 1, "owner": owner, "invitations": made, "problems": problems})
    for each in () if as_json else made:
        out.print(f"The invitation of {owner} to the page on {each['host']}:\n")
        segno.make(each["url"], error="L").terminal(code := io.StringIO(), compact=True, border=2)
        out.print(code.getvalue(), style="bright_white on black")  # whatever the terminal's own colours
        out.print(printable(each["url"]), style="bold")
        out.print(
            f"\nIt works once, until {printable(each['expires'])}. "
            "Keep it out of any chat or mailbox that an agent reads."
        )
    _finish(problems)


@click.group()
def passkeys() -> None:
    """List and remove the owners' passkeys."""


@passkeys.command("list")
@site_option
@limit_option
@json_option
def list_(site_file: Path, limit: tuple[str, ...], as_json: bool) -> None:
    """List the passkeys that each page accepts."""
    site = load_site(site_file)
    replies, problems = _run(site, "list", dict.fromkeys(_hosts_with_a_page(site, limit), ()))
    found = _passkeys_in(replies)
    if as_json:
        print_json({"format": 1, "passkeys": found, "problems": problems})
    elif found:
        columns = ("id", "owner", "name", "host", "last_used", "created", "invited_by")
        table = Table(box=None, pad_edge=False)
        for name in columns:
            table.add_column(name.replace("_", " "), no_wrap=name == "id", overflow="fold")
        for passkey in found:
            days = {name: passkey[name].partition("T")[0] for name in ("last_used", "created")}
            table.add_row(*(printable((passkey | days)[name]) for name in columns))
        out.print(table)
    elif not problems:
        out.print("Nobody has a passkey yet. `sendless invite OWNER` gives an owner one.")
    _finish(problems)


@passkeys.command()
@click.argument("passkey_id", metavar="ID")
@site_option
@limit_option
@json_option
@yes_option
def remove(passkey_id: str, site_file: Path, limit: tuple[str, ...], as_json: bool, yes: bool) -> None:
    """Remove a passkey, and sign out whoever used it. Needs no Vault."""
    site, wanted = load_site(site_file), passkey_id.strip().lower()
    replies, problems = _run(site, "remove", dict.fromkeys(_hosts_with_a_page(site, limit), (wanted,)))
    if not (removed := _passkeys_in(replies)) and not problems:
        raise BadInput("ID", f"No page has a passkey {quoted(wanted)}.", "Run `sendless passkeys list`.")
    if as_json:
        print_json({"format": 1, "removed": removed, "problems": problems})
    for each in () if as_json else removed:
        out.print(printable(f"Removed {each['id']}, a passkey of {each['owner']} on {each['host']}."))
    _finish(problems)


def _hosts_with_a_page(site: Site, limit: Sequence[str]) -> list[str]:
    if not (hosts := [name for name in select_hosts(site, limit) if site.hosts[name].page]):
        step = "Add a [hosts.NAME.page] table with a url, and give an agent `owners`."
        raise BadInput("--limit" if limit else "hosts", "None of them has a page.", step)
    return hosts


def _owners(site: Site, host: str) -> set[str]:
    return {owner for agent in site.hosts[host].agents for owner in site.agents[agent].owners}


def _run(
    site: Site, name: str, arguments: Mapping[str, tuple[str, ...]]
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """Each host's answer, and the problems of those that gave none."""

    def work(host: Connection) -> dict[str, Any]:
        command = PageCommand(
            Page.user, Page.program, Page.config, name, arguments[host.name], user_at_hostname()
        )
        if (reply := remote.call(host, run_page_command, command)).problem:
            raise SendlessError(host.name, reply.problem)
        return reply.output

    answers = fleet.each_host(site, list(arguments), work)
    problems = [str(answer) for answer in answers.values() if isinstance(answer, SendlessError)]
    return {host: x for host, x in answers.items() if not isinstance(x, SendlessError)}, problems


def _passkeys_in(replies: dict[str, dict[str, Any]]) -> list[dict[str, str]]:
    return [{**passkey, "host": host} for host, reply in replies.items() for passkey in reply["passkeys"]]


def _finish(problems: Sequence[str]) -> None:
    for problem in problems:
        click.echo(printable(problem), err=True)
    if problems:
        raise SystemExit(Exit.INCOMPLETE)
