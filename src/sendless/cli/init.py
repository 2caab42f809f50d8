"""`sendless init`: write a starter site whose agent can only read mail."""

import os
import sys
from pathlib import Path

import click

from sendless.cli.common import json_option, out, print_json, site_option, yes_option
from sendless.cli.vault import start
from sendless.credentials.vault.policies import ROLES, policy_text
from sendless.errors import BadInput, os_errors
from sendless.templates import render

SETTINGS_FILE = "assistant.json5"


@click.command()
@site_option
@json_option
@yes_option
def init(site_file: Path, as_json: bool, yes: bool) -> None:
    """Write a commented site file, OpenClaw settings and Vault policies. Overwrites nothing."""
    if os.path.lexists(site_file):
        raise BadInput(site_file, "This already exists.", "Edit it, or name another file with --site.")
    extras = {site_file.with_name(SETTINGS_FILE): render(f"starter/{SETTINGS_FILE}.j2")}
    extras |= {site_file.with_name(f"sendless-{role}.hcl"): policy_text(role) for role in ROLES}
    files = {site_file: render("starter/site.toml.j2", settings=SETTINGS_FILE)}
    files |= {path: text for path, text in extras.items() if path != site_file and not os.path.lexists(path)}
    with os_errors(site_file, "Name a place that you can write to."):
        site_file.parent.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    if as_json:
        print_json({"format": 1, "written": [str(path) for path in files]})
        return
    out.print(f"Wrote {', '.join(map(str, files))}.")
    if not os.environ.get("VAULT_ADDR", "").strip():
        _offer_vault(interactive=sys.stdin.isatty() and not yes)
    out.print(
        f"Next: put your mailbox's address and your host in {site_file}, "
        "then run `sendless profiles --out artifacts`."
    )


def _offer_vault(interactive: bool) -> None:
    out.print("The secrets go in Vault, and VAULT_ADDR is not set.")
    if interactive and click.confirm("Start a Vault on this machine now?", err=True):
        click.get_current_context().invoke(start)
    else:
        out.print("Set it to your Vault's URL, or run `sendless vault start` for one on this machine.")
