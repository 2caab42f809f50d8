"""`review`."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import click

from sendless.cli.common import json_option, limit_option, print_json, site_option
from sendless.errors import BadInput, Exit, suggest
from sendless.progress import progress
from sendless.site import layout
from sendless.site.load import load_site, select_hosts
from sendless.site.model import Site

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
    hosts = _hosts(site, limit, login)
    if ids and len(hosts) > 1:
        raise BadInput("ID", "A request is on one host.", "Name that host with --limit.")
    decides = not (only_list or as_json)
    if decides and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("review", "A decision needs a terminal.", "Run this in one, or add --list to look.")
    remote = shlex.join([layout.REVIEW, *(["--json"] if as_json else ["--list"] * only_list), "--", *ids])
    codes, documents = [], {}
    for name in hosts:
        progress.print(name, style="bold")
        command = [
            *_ssh(site, name, login),
            "-t" if decides else "-n",
            "--",
            site.hosts[name].address,
            remote,
        ]
        try:
            done = subprocess.run(command, stdout=subprocess.PIPE if as_json else None, text=True)
        except FileNotFoundError:
            raise BadInput("review", "This machine has no ssh.", "Install the OpenSSH client.") from None
        if done.returncode == INTERRUPTED:
            sys.exit(INTERRUPTED)
        if done.returncode == SSH_FAILED:
            progress.print(f"{name}: SSH failed. Check that you can log in there; --login names your login.")
        if as_json:
            documents[name] = _listing(done.stdout)
        codes.append({0: Exit.OK, 2: Exit.BAD_INPUT}.get(done.returncode, Exit.INCOMPLETE))
    if as_json:
        print_json({"hosts": documents})
    sys.exit(Exit.overall(codes))


def _hosts(site: Site, limit: tuple[str, ...], login: str | None) -> list[str]:
    approvers = {
        name: {each for agent in layout.agents_on(site, name) for each in agent.approvers}
        for name in select_hosts(site, limit)
    }
    if not (everyone := set().union(*approvers.values())):
        raise BadInput(
            "review", "No agent there has an approver.", "Add `approvers` to one, and run `sendless apply`."
        )
    if login is not None and login not in everyone:
        raise BadInput("--login", f'"{login}" is not an approver there.', suggest(login, everyone))
    return [name for name, logins in approvers.items() if logins and login in (None, *logins)]


def _ssh(site: Site, name: str, login: str | None) -> list[str]:
    """The host's `user` and `key` are left out: they are for provisioning, and an approver needs no sudo."""
    port = site.hosts[name].port
    return [
        *("ssh", "-o", "StrictHostKeyChecking=yes", "-o", "ConnectTimeout=15", "-o", "LogLevel=ERROR"),
        *(("-F", str(site.ssh.config)) if site.ssh.config else ()),
        *(("-p", str(port)) if port else ()),
        *(("-l", login) if login else ()),
    ]


def _listing(printed: str) -> dict[str, object]:
    """The last line alone: a login shell may print a greeting first."""
    try:
        return {"requests": json.loads(printed.splitlines()[-1])["requests"]}
    except (LookupError, TypeError, ValueError):
        return {"requests": None}
