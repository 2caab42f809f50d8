"""`sendless review`: run sendless-review on each host over SSH."""

import json
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click

from sendless.cli.common import json_option, limit_option, print_json, site_option
from sendless.errors import BadInput, Exit, suggest
from sendless.progress import progress
from sendless.site import layout
from sendless.site.load import load_site, select_hosts
from sendless.site.model import Site
from sendless.ssh.command import Destination, ssh_command

SSH_FAILED, INTERRUPTED = 255, 130


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@site_option
@limit_option
@click.option("--login", metavar="NAME", help="Your own login on the hosts. Default: as ssh_config has it.")
@click.option("--list", "only_list", is_flag=True, help="Show what is waiting, and decide nothing.")
@json_option
def review(
    ids: tuple[str, ...],
    site_file: Path,
    limit: tuple[str, ...],
    login: str | None,
    only_list: bool,
    as_json: bool,
) -> None:
    """Decide what the agents have asked for. Runs sendless-review on each host, over SSH as you."""
    site = load_site(site_file)
    hosts = _hosts_with_approvers(site, limit, login)
    if ids and len(hosts) > 1:
        raise BadInput("ID", "A request is on one host.", "Name that host with --limit.")
    interactive = not (only_list or as_json)
    if interactive and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("review", "A decision needs a terminal.", "Run this in one, or add --list to look.")
    remote = shlex.join([layout.REVIEW, *(["--json"] if as_json else ["--list"] * only_list), "--", *ids])
    codes, documents = [], {}
    for name in hosts:
        progress.print(name, style="bold")
        command = [*_ssh_command(site, name, login, interactive), remote]
        result = subprocess.run(command, stdout=subprocess.PIPE if as_json else None, text=True)
        if result.returncode == INTERRUPTED:
            sys.exit(INTERRUPTED)
        if result.returncode == SSH_FAILED:
            progress.print(f"{name}: SSH failed. Check that you can log in there; --login names your login.")
        if as_json:
            documents[name] = _parse_listing(result.stdout)
        codes.append({0: Exit.OK, 2: Exit.BAD_INPUT}.get(result.returncode, Exit.INCOMPLETE))
    if as_json:
        print_json({"hosts": documents})
    sys.exit(Exit.overall(codes))


def _hosts_with_approvers(site: Site, limit: tuple[str, ...], login: str | None) -> list[str]:
    approvers = {
        name: {each for agent in layout.agents_on(site, name) for each in agent.approvers}
        for name in select_hosts(site, limit)
    }
    if not (all_approvers := set().union(*approvers.values())):
        raise BadInput(
            "review", "No agent there has an approver.", "Add `approvers` to one, and run `sendless apply`."
        )
    if login is not None and login not in all_approvers:
        raise BadInput("--login", f'"{login}" is not an approver there.', suggest(login, all_approvers))
    return [name for name, logins in approvers.items() if logins and login in (None, *logins)]


def _ssh_command(site: Site, name: str, login: str | None, interactive: bool) -> list[str]:
    """The host's `user` and `key` are left out: they are for provisioning, and an approver needs no sudo."""
    ssh, *rest = ssh_command(replace(Destination.of(site, name), user=login, key=None), may_ask=True)
    return [ssh, *(["-t"] if interactive else ["-T", "-n"]), *rest]


def _parse_listing(stdout: str) -> dict[str, object]:
    """Only the last line is parsed, since a login shell may print a greeting first."""
    try:
        return {"requests": json.loads(stdout.splitlines()[-1])["requests"]}
    except (LookupError, TypeError, ValueError):
        return {"requests": None}
