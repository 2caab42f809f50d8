"""The TLS key pair of a host's page, in Vault."""

from sendless.credentials.certificate import KeyPair, certificate_problems
from sendless.credentials.vault.entries import require_entry
from sendless.credentials.vault.kv import Mount
from sendless.errors import BadInput
from sendless.site.page import Page


def path_of(host: str) -> str:
    return f"sendless/pages/{host}/tls"


def stored_pair(mount: Mount, host: str, page: Page) -> KeyPair:
    """It must be for the page's name. Expiry is ignored, so that it does not block other changes."""
    place, step = mount.place(path_of(host)), f"Run `sendless certificate {host} FILE --key FILE`."
    entry = require_entry(mount.read_cached(path_of(host)), place, step)
    pair = KeyPair.parse(str(entry.get("certificate")), str(entry.get("key")), place, place)
    for problem in certificate_problems(pair.chain[0], page.name, pair.chain[0].not_valid_after_utc):
        raise BadInput(place, f"The certificate {problem}.", step)
    return pair
