"""A remote agent's bearer token and TLS key pair: their entries in Vault, and the files for its host."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sendless.credentials.certificate import KeyPair
from sendless.credentials.vault.entries import FORMAT, require_entry
from sendless.credentials.vault.kv import Mount
from sendless.errors import BadInput
from sendless.host.gate.server.bearer import stored_form
from sendless.site.layout import Listener

TOKEN_PREFIX = "sendless_bearer_"  # so that the audit, or any secret scanner, recognizes a leaked token
TOKEN_BYTES = 32

EntryData = Mapping[str, object] | None  # None if nothing is stored


@dataclass(frozen=True)
class ListenerSecrets:
    """The contents of the listener's two files. `bearer` has the token's hash, and not the token."""

    bearer: str
    tls: str = field(repr=False)


def bearer_path(agent: str) -> str:
    return f"sendless/remote-agents/{agent}/bearer"


def tls_path(agent: str) -> str:
    return f"sendless/remote-agents/{agent}/tls"


def new_bearer() -> dict[str, object]:
    return _new_entry(token=TOKEN_PREFIX + secrets.token_hex(TOKEN_BYTES))


def tls_entry(pair: KeyPair) -> dict[str, object]:
    return _new_entry(certificate=pair.chain_pem, key=pair.key_pem)


def listener_secrets(mount: Mount, listener: Listener) -> ListenerSecrets:
    bearer_at, tls_at = bearer_path(listener.agent), tls_path(listener.agent)
    bearer = bearer_hash(listener.agent, mount.read_cached(bearer_at), mount.place(bearer_at))
    pair = stored_key_pair(listener, mount.read_cached(tls_at), mount.place(tls_at))
    return ListenerSecrets(bearer, pair.pem)


def bearer_hash(agent: str, data: EntryData, place: str) -> str:
    token = str(_require_entry(agent, data, place).get("token"))
    if not re.fullmatch(f"{TOKEN_PREFIX}[0-9a-f]{{{2 * TOKEN_BYTES}}}", token):
        cause = '"token" is not one that sendless made, so it might be guessed from its hash.'
        raise BadInput(place, cause, f"Run `sendless rotate bearer {agent}`.")
    return stored_form(token)


def stored_key_pair(listener: Listener, data: EntryData, place: str) -> KeyPair:
    entry = _require_entry(listener.agent, data, place)
    return KeyPair.stored(entry, listener.settings.name, place, renewal_hint(listener.agent))


def renewal_hint(agent: str) -> str:
    return f"Run `sendless connect {agent}` with --new-certificate, or with --certificate and --key."


def _new_entry(**values: str) -> dict[str, object]:
    return {"format": FORMAT, **values, "created_at": datetime.now(UTC).isoformat(timespec="seconds")}


def _require_entry(agent: str, data: EntryData, place: str) -> Mapping[str, object]:
    return require_entry(data, place, f"Run `sendless connect {agent}`, which makes it.")
