"""Parse and validate the kit's entries in Vault. No message here quotes a stored value."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sendless.errors import BadInput
from sendless.site.layout import Lane

FORMAT = 1  # the version of every entry; one that was stored by hand may omit it
CREDENTIAL_PATTERN = r"[!-~]{1,2048}"
CLIENT_HINT = "Store the JSON of a Desktop OAuth client, as Google's console downloads it."


@dataclass(frozen=True)
class Client:
    id: str
    secret: str = field(repr=False)
    web: bool = field(default=False, compare=False)  # a web client can redirect only to a registered address


@dataclass(frozen=True)
class LaneSecret:
    client_id: str
    client_secret: str = field(repr=False)
    refresh_token: str | None = field(repr=False)  # None until someone has authorized the lane

    @property
    def waiting(self) -> bool:
        return self.refresh_token is None


def parse_client(data: Mapping[str, object], place: str) -> Client:
    """An OAuth client, whether stored flat, as Google's JSON, or as that JSON's text under some key."""
    check_format(data, place)
    tables = _nested_tables(data, depth=3)
    if any(table.get("type") == "service_account" for table in tables):
        raise BadInput(
            place, "This is a service-account key, which could act as anyone in the domain.", CLIENT_HINT
        )
    web = any("web" in table for table in tables)
    clients = {
        Client(_credential(table, "client_id", place), _credential(table, "client_secret", place), web)
        for table in tables
        if "client_id" in table or "client_secret" in table
    }
    if len(clients) != 1:
        cause = "more than one OAuth client" if clients else "no OAuth client, or broken JSON"
        raise BadInput(place, f"This holds {cause}.", CLIENT_HINT)
    return clients.pop()


def parse_token(data: Mapping[str, object], lane: Lane, client: Client, place: str) -> str:
    """A lane's refresh token, unless the entry is for another account, client or lane."""
    check_format(data, place)
    bindings = {"account": lane.account, "client_id": client.id, "lane": lane.kind}
    for key, expected in bindings.items():
        if key in data and str(data[key]).strip().lower() != expected.lower():
            raise BadInput(
                place,
                f"This token was granted for another {key.removesuffix('_id')} than {expected}.",
                f"Run `sendless authorize {lane.mailbox} {lane.kind}`, or correct the site file.",
            )
    return _credential(data, "refresh_token", place)


def parse_value(data: Mapping[str, object], place: str) -> str:
    """An agent's key. It must fit on one line of an environment file."""
    check_format(data, place)
    value = _text(data, "value", place)
    if not value.isprintable():
        raise BadInput(place, '"value" holds a line break or a control character.', "Store it as one line.")
    return value


def require_entry(data: Mapping[str, object] | None, place: str, next_step: str) -> Mapping[str, object]:
    if data is None:
        raise BadInput(place, "Nothing is stored here.", next_step)
    check_format(data, place)
    return data


def check_format(data: Mapping[str, object], place: str) -> None:
    if str(data.get("format", FORMAT)) != str(FORMAT):
        raise BadInput(place, f"This entry is not in format {FORMAT}.", "Upgrade sendless.")


def _nested_tables(value: object, depth: int) -> list[Mapping[str, object]]:
    if isinstance(value, str):
        try:
            value = json.loads(value.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            return []
    if not isinstance(value, Mapping) or depth == 0:
        return []
    return [value, *(table for inner in value.values() for table in _nested_tables(inner, depth - 1))]


def _text(data: Mapping[str, object], key: str, place: str) -> str:
    value = data.get(key)
    if not isinstance(value, str) or not (text := value.removeprefix("\ufeff").strip()):
        raise BadInput(
            place, f'"{key}" is missing, empty or not text.', "Store the entry again with that key."
        )
    return text


def _credential(data: Mapping[str, object], key: str, place: str) -> str:
    if not re.fullmatch(CREDENTIAL_PATTERN, text := _text(data, key, place)):
        raise BadInput(place, f'"{key}" is not one that Google would issue.', "Copy and store it again.")
    return text
