"""Changing the site's secrets. Every read here is fresh, since a write is checked against it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

import hvac
from hvac.exceptions import InvalidPath, InvalidRequest

from sendless.credentials.vault.kv import Mount, data_of
from sendless.credentials.vault.session import explained, log_in
from sendless.errors import BadInput, SendlessError
from sendless.site.model import Site


class Conflict(SendlessError):
    """Someone else got there first, and their work is intact."""


@dataclass(frozen=True)
class Version:
    """What a path holds at one time. KV v1 keeps only `data`."""

    path: str
    data: dict[str, Any] | None = field(repr=False)  # None if never written, deleted or destroyed
    number: int | None  # 0 if never written
    written: datetime | None = None


class Store:
    def __init__(self, client: hvac.Client, mount: str) -> None:
        self._client, self._mount = client, Mount(client, mount)
        self.versioned = self._mount.versioned

    @property
    def mount(self) -> Mount:
        return self._mount

    @classmethod
    def connect(cls, site: Site, env: Mapping[str, str] = os.environ) -> Self:
        return cls(log_in(env), site.vault.mount)

    def place(self, path: str) -> str:
        return self._mount.place(path)

    def current(self, path: str) -> Version:
        return self._read(path, {})

    def version(self, path: str, number: int) -> Version:
        """An earlier version, which must still have its data."""
        if not self.versioned:
            raise BadInput(
                self.place(path),
                "This is a KV version 1 mount, which keeps no earlier versions.",
                f"Run `vault kv enable-versioning {self._mount.name}` to keep them from now on.",
            )
        if number > 0 and (found := self._read(path, {"version": number})).data is not None:
            return found
        kept = ", ".join(str(version.number) for version in self.history(path))
        raise BadInput(
            self.place(path),
            f"Version {number} is deleted, destroyed or was never written.",
            f"Choose from: {kept}." if kept else "No version is left.",
        )

    def history(self, path: str) -> list[Version]:
        """Every version that still has its data, oldest first."""
        if not self.versioned:
            versions = [self.current(path)]
        else:
            with explained(self._client, self.place(path)):
                try:
                    numbers = self._client.adapter.get(self._url("metadata", path))["data"]["versions"]
                except InvalidPath:
                    return []
            versions = [self._read(path, {"version": number}) for number in sorted(map(int, numbers))]
        return [version for version in versions if version.data is not None]

    def replace(self, seen: Version, data: Mapping[str, object]) -> Version:
        """Write, unless the path has changed since it was `seen`. The same data makes no new version.

        KV v1 has no check-and-set. There the comparison is a read just before the write, and a writer who
        comes between those two requests is overwritten.
        """
        path, data = seen.path, dict(data)
        conflict = Conflict(
            self.place(path),
            "Someone else changed this meanwhile, and it is left so.",
            "Run the command again.",
        )
        if (seen.data == data or not self.versioned) and self.current(path) != seen:
            raise conflict
        if seen.data == data:
            return seen
        with explained(self._client, self.place(path)):
            if not self.versioned:
                self._client.adapter.post(self._url("data", path), json=data)
                return Version(path, data, None)
            try:
                body = {"options": {"cas": seen.number}, "data": data}
                return _described(
                    path, data, self._client.adapter.post(self._url("data", path), json=body)["data"]
                )
            except InvalidRequest as error:
                if "check-and-set" in str(error.errors):
                    raise conflict from None
                raise

    def destroy(self, path: str) -> None:
        """Remove every version for good. The path then reads as never written, and counts from 1 again."""
        with explained(self._client, self.place(path)):
            self._client.adapter.delete(self._url("metadata", path))

    def _read(self, path: str, query: dict[str, int]) -> Version:
        with explained(self._client, self.place(path)):
            try:
                answer = self._client.adapter.get(self._url("data", path), params=query)["data"]
            except InvalidPath as error:
                answer = data_of(error)
        if not self.versioned:
            return Version(path, answer, None)
        return _described(path, answer["data"], answer["metadata"]) if answer else Version(path, None, 0)

    def _url(self, area: str, path: str) -> str:
        return f"/v1/{self._mount.name}/{area}/{path}" if self.versioned else f"/v1/{self._mount.name}/{path}"


def _described(path: str, data: dict[str, Any] | None, metadata: Mapping[str, Any]) -> Version:
    return Version(path, data, metadata["version"], datetime.fromisoformat(metadata["created_time"]))
