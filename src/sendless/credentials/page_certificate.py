"""The TLS key pair of a host's page, in Vault."""

from sendless.credentials.certificate import KeyPair
from sendless.credentials.vault.entries import require_entry
from sendless.credentials.vault.kv import Mount
from sendless.site.page import Page


def path_of(host: str) -> str:
    return f"sendless/pages/{host}/tls"


def renewal_hint(host: str) -> str:
    return f"Run `sendless certificate {host} FILE --key FILE`."


def stored_pair(mount: Mount, host: str, page: Page) -> KeyPair:
    place, step = mount.place(path_of(host)), renewal_hint(host)
    entry = require_entry(mount.read_cached(path_of(host)), place, step)
    return KeyPair.stored(entry, page.name, place, step)
