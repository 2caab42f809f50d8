"""`sendless vault`: run a local Vault, or print policies for an existing one."""

import os
import shlex
from pathlib import Path

import click

from sendless.cli.common import json_option, out, print_json, site_option
from sendless.cli.prompts import read_secret
from sendless.credentials.vault.local import control
from sendless.credentials.vault.local_folder import VaultFolder, default_folder
from sendless.credentials.vault.local_login import started_folder
from sendless.credentials.vault.policies import ROLES, Role, policy_text
from sendless.site.load import load_site

dir_option = click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    default=default_folder,
    metavar="DIR",
    help="Where it keeps its files. Default: ~/.local/share/sendless/vault.",
)


@click.group()
def vault() -> None:
    """Run a Vault on this machine if you have none, or write policies for the one that you have."""


def _read_passphrase(new: bool) -> str:
    return read_secret("A new passphrase for Vault" if new else "Passphrase", confirmation=new)


@vault.command()
@dir_option
@json_option
def start(directory: Path, as_json: bool = False) -> None:
    """Start and unseal a persistent Vault on loopback. The passphrase is typed, or comes from stdin."""
    folder = VaultFolder(directory)
    address = control.start(folder, _read_passphrase)
    if as_json:
        print_json({"format": 1, "address": address, "folder": str(folder.path), "env": str(folder.env)})
        return
    out.print(f"Vault is running at {address}. Back up {folder.path}: only the passphrase opens it.")
    if (found := started_folder(os.environ)) and found.path == folder.path:
        out.print(f"For {control.TOKEN_DAYS} days, sendless uses it whenever no VAULT_* variable is set.")
        out.print("For Vault's own command, run this:")
    else:
        out.print(f"To log in for {control.TOKEN_DAYS} days, run this in each shell that needs it:")
    out.print(f"  . {shlex.quote(str(folder.env))}")


@vault.command()
@dir_option
@json_option
def stop(directory: Path, as_json: bool) -> None:
    """Stop it, which seals it. Hosts go on working."""
    stopped = control.stop(VaultFolder(directory))
    if as_json:
        print_json({"format": 1, "stopped": stopped})
    else:
        out.print("Vault is stopped and sealed." if stopped else "Vault was not running.")


@vault.command()
@click.argument("role", type=click.Choice(ROLES))
@site_option
@click.option("--kv-version", type=click.Choice([1, 2]), default=2, help="The mount's version. Default: 2.")
def policy(role: Role, site_file: Path, kv_version: int) -> None:
    """Print the least-privilege policy for this site's mount and paths."""
    site = load_site(site_file, pinning=True)
    paths = (path for box in site.mailboxes.values() for path in (box.client, *box.clients.values()) if path)
    click.echo(policy_text(role, site.vault.mount, paths, versioned=kv_version == 2), nl=False)
