"""One key/value mount, of either version."""

from dataclasses import dataclass, field
from typing import Any

import hvac
from hvac.exceptions import InvalidPath

from sendless.credentials.vault.session import explained
from sendless.errors import BadInput


@dataclass(frozen=True)
class Entry:
    data: dict[str, Any] = field(repr=False)
    version: int | None  # what check-and-set compares; KV v1 has none


def data_of(missing: InvalidPath) -> Any:
    """A deleted version is "not found", and comes with its metadata all the same."""
    return missing.json.get("data") if isinstance(missing.json, dict) else None


class Mount:
    def __init__(self, client: hvac.Client, name: str) -> None:
        self._client, self.name = client, name
        self._entries: dict[str, Entry | None] = {}
        place = f"Vault mount {name}"
        # Vault answers this for any token that may use the mount at all.
        with explained(client, place):
            about = self._get(f"sys/internal/ui/mounts/{name}")
        if about.get("type") not in ("kv", "generic") or about.get("path") != f"{name}/":
            raise BadInput(place, "This is not a key/value mount.", "Correct vault.mount in the site file.")
        self.versioned = (about.get("options") or {}).get("version") == "2"

    def place(self, path: str) -> str:
        return f"Vault {self.name}/{path}"

    def read(self, path: str) -> Entry | None:
        """The newest version, or None if nothing was ever written here. Vault is asked once per path."""
        if path not in self._entries:
            with explained(self._client, self.place(path)):
                self._entries[path] = self._read(path)
        return self._entries[path]

    def _read(self, path: str) -> Entry | None:
        try:
            if not self.versioned:
                return Entry(self._get(f"{self.name}/{path}"), None)
            answer = self._get(f"{self.name}/data/{path}")
            return Entry(answer["data"] or {}, answer["metadata"]["version"])
        except InvalidPath as error:
            metadata = (data_of(error) or {}).get("metadata")
        if not metadata:
            return None
        version = metadata["version"]
        if metadata["destroyed"]:
            raise BadInput(
                self.place(path), f"Version {version}, the newest, is destroyed.", "Store a new one."
            )
        raise BadInput(
            self.place(path),
            f"Version {version}, the newest, is deleted.",
            f"Store a new one, or run `vault kv undelete -mount={self.name} -versions={version} {path}`.",
        )

    def _get(self, path: str) -> dict[str, Any]:
        answer = self._client.adapter.get(f"/v1/{path}")
        if not isinstance(answer, dict) or not isinstance(data := answer.get("data"), dict):
            raise BadInput(
                self._client.url, "This server does not answer as Vault does.", "Check VAULT_ADDR."
            )
        return data
