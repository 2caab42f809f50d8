"""`sendless certificate`: store the TLS certificate of a host's page."""

from pathlib import Path

import click

from sendless.cli.certificate_files import read_pair
from sendless.cli.common import json_option, out, print_json, site_option
from sendless.credentials import page_certificate
from sendless.credentials.certificate import fingerprint
from sendless.credentials.remote_agent import tls_entry
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput
from sendless.site.load import load_site
from sendless.site.values import require_known

FILE = click.Path(path_type=Path)


@click.command()
@click.argument("host")
@click.argument("chain", metavar="FILE", type=FILE)
@click.option("--key", type=FILE, metavar="FILE", help="Its private key, unless it is in the same file.")
@site_option
@json_option
def certificate(host: str, chain: Path, key: Path | None, site_file: Path, as_json: bool) -> None:
    """Store the certificate chain in FILE, in PEM, for the page on HOST. `apply` then delivers it.

    The owners' devices must trust it, because a browser offers no passkey behind a warning.
    """
    site = load_site(site_file)
    require_known("HOST", host, site.hosts, "a host of this site")
    if not (page := site.hosts[host].page):
        raise BadInput(f"hosts.{host}", "This host has no page.", f"Add [hosts.{host}.page] with a url.")
    if page.behind_proxy:
        raise BadInput(f"hosts.{host}.page", "Its proxy ends TLS.", "Give the certificate to the proxy.")
    pair, store = read_pair(chain, key or chain, page.name), Store.connect(site)
    current = store.current(page_certificate.path_of(host))
    if changed := pair.chain_pem != (current.data or {}).get("certificate"):
        store.replace(current, tls_entry(pair))
    expires, sha256 = pair.chain[0].not_valid_after_utc.date().isoformat(), fingerprint(pair.chain[0])
    if as_json:
        print_json({"format": 1, "host": host, "changed": changed, "expires": expires, "sha256": sha256})
    else:
        out.print(f"{store.place(current.path)} has the certificate for {page.name}, valid until {expires}.")
        out.print("Next: sendless apply")
