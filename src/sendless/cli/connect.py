"""`sendless connect`: give a remote agent a token and a certificate, and print how it reaches its gate."""

import json
from pathlib import Path

import click

from sendless.cli.certificate_files import read_pair, require_usable
from sendless.cli.common import json_option, print_json, site_option
from sendless.credentials import remote_agent
from sendless.credentials.certificate import KeyPair
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput
from sendless.progress import progress
from sendless.site import layout
from sendless.site.layout import Agent, Listener
from sendless.site.load import load_site
from sendless.site.model import Site
from sendless.templates import render
from sendless.workflows.connect import client_settings

FILE = click.Path(path_type=Path)


@click.command()
@click.argument("name", metavar="AGENT")
@site_option
@click.option("--certificate", type=FILE, metavar="FILE", help="Store your own certificate chain, in PEM.")
@click.option("--key", type=FILE, metavar="FILE", help="Its private key, unless it is in the same file.")
@click.option("--new-certificate", is_flag=True, help="Replace the certificate with a new self-signed one.")
@json_option
def connect(
    name: str,
    site_file: Path,
    certificate: Path | None,
    key: Path | None,
    new_certificate: bool,
    as_json: bool,
) -> None:
    """Print the settings for an agent on another machine. The token itself is never printed.

    The first time, this stores a token and a self-signed certificate in Vault, for `apply` to deliver.
    """
    if key and not certificate:
        raise click.UsageError("--key goes with --certificate.")
    if certificate and new_certificate:
        raise click.UsageError("Give --certificate or --new-certificate, not both.")
    site = load_site(site_file)
    agent, listener = _remote_agent(site, name)
    given = read_pair(certificate, key or certificate, listener.settings.name) if certificate else None

    store = Store.connect(site)
    bearer, tls = store.current(remote_agent.bearer_path(name)), store.current(remote_agent.tls_path(name))
    if bearer.data is not None:
        remote_agent.bearer_hash(name, bearer.data, store.place(bearer.path))
    stored = None
    if tls.data is not None and not (given or new_certificate):
        stored = remote_agent.stored_key_pair(listener, tls.data, store.place(tls.path))
        require_usable(stored, listener.settings.name, store.place(tls.path), remote_agent.renewal_hint(name))
    pair = given or stored or KeyPair.self_signed(listener.settings.name)

    changes = [] if bearer.data is not None else [(bearer, remote_agent.new_bearer(), "a new token")]
    if pair.chain_pem != (tls.data or {}).get("certificate") and not stored:
        changes.append((tls, remote_agent.tls_entry(pair), "the certificate and its key"))
    for current, entry, what in changes:
        store.replace(current, entry)
        progress.print(f"Stored {what} in {store.place(current.path)}.")

    settings = client_settings(agent, listener, site.vault.mount, pair)
    if as_json:
        print_json(settings)
    else:
        click.echo(render("connect.txt.j2", dumps=json.dumps, **settings), nl=False)
    if changes:
        progress.print("\nNext: sendless apply")


def _remote_agent(site: Site, name: str) -> tuple[Agent, Listener]:
    _, agent = layout.named_agent(site, name)
    if not agent.listener:
        step = f'Add [agents.{name}.remote] with a url, such as "https://mail1.example.com:8443".'
        raise BadInput(f"agents.{name}", "This agent has no remote table, so its gate has no listener.", step)
    if not agent.tools:  # OpenClaw takes an empty allow list for no restriction
        raise BadInput(
            f"agents.{name}.rules", "No rule gives this agent a tool.", 'Allow one, such as "search".'
        )
    return agent, agent.listener
