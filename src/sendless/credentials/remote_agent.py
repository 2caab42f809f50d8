"""A remote agent's two entries in Vault, and what its host gets of them."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sendless.credentials.certificate import KeyPair, faults
from sendless.credentials.vault.kv import Mount
from sendless.errors import BadInput
from sendless.host.gate.server.bearer import stored_form
from sendless.site.layout import Listener

FORMAT = 1
TOKEN_PREFIX = "sendless_bearer_"  # so that the audit, or any secret scanner, knows a stray one
TOKEN_BYTES = 32

Data = Mapping[str, object] | None  # an entry, or None if there is none


@dataclass(frozen=True)
class ListenerSecrets:
    """The contents of two files. The token itself is in neither."""

    bearer: str
    tls: str = field(repr=False)


def bearer_path(agent: str) -> str:
    return f"sendless/remote-agents/{agent}/bearer"


def tls_path(agent: str) -> str:
    return f"sendless/remote-agents/{agent}/tls"


def new_bearer() -> dict[str, object]:
    """An entry for `bearer_path`, with a token that nobody has seen."""
    return _entry(token=TOKEN_PREFIX + secrets.token_hex(TOKEN_BYTES))


def tls_entry(pair: KeyPair) -> dict[str, object]:
    return _entry(certificate=pair.chain_pem, key=pair.key_pem)


def listener_secrets(mount: Mount, listener: Listener) -> ListenerSecrets:
    def stored(path: str) -> tuple[Data, str]:
        entry = mount.read(path)
        return entry.data if entry else None, mount.place(path)

    bearer = bearer_hash(listener.agent, *stored(bearer_path(listener.agent)))
    pair = key_pair(listener, *stored(tls_path(listener.agent)))
    return ListenerSecrets(bearer, pair.key_pem + pair.chain_pem)


def bearer_hash(agent: str, data: Data, place: str) -> str:
    token = str(_checked(agent, data, place).get("token"))
    if not re.fullmatch(f"{TOKEN_PREFIX}[0-9a-f]{{{2 * TOKEN_BYTES}}}", token):
        cause = '"token" is not one that sendless made, so it might be guessed from its hash.'
        raise BadInput(place, cause, f"Run `sendless rotate bearer {agent}`.")
    return stored_form(token)


def key_pair(listener: Listener, data: Data, place: str) -> KeyPair:
    """The stored one, if it is for the listener's name.

    One that has only expired is still delivered, so that it holds up no other change to the host.
    """
    entry = _checked(listener.agent, data, place)
    pair = KeyPair.parse(str(entry.get("certificate")), str(entry.get("key")), place, place)
    for fault in faults(pair.chain[0], listener.settings.name, pair.chain[0].not_valid_after_utc):
        raise BadInput(place, f"The certificate {fault}.", renewal(listener.agent))
    return pair


def renewal(agent: str) -> str:
    return f"Run `sendless connect {agent}` with --new-certificate, or with --certificate and --key."


def _entry(**values: str) -> dict[str, object]:
    return {"format": FORMAT, **values, "created_at": datetime.now(UTC).isoformat(timespec="seconds")}


def _checked(agent: str, data: Data, place: str) -> Mapping[str, object]:
    if data is None:
        raise BadInput(place, "Nothing is stored here.", f"Run `sendless connect {agent}`, which makes it.")
    if str(data.get("format", FORMAT)) != str(FORMAT):
        raise BadInput(place, f"This entry is not in format {FORMAT}.", "Upgrade sendless.")
    return data
