"""Write to a key/value mount with check-and-set, and read its earlier versions."""

import os
from collections.abc import Mapping
from typing import Self

from hvac.exceptions import InvalidPath, InvalidRequest

from sendless.credentials.vault.entries import check_format
from sendless.credentials.vault.kv import Mount, Version
from sendless.credentials.vault.session import log_in, translate_errors
from sendless.errors import BadInput, SendlessError
from sendless.site.model import Site


class Conflict(SendlessError):
    """Another run changed or locked the entry first. Its change is kept."""


class Store(Mount):
    @classmethod
    def connect(cls, site: Site, env: Mapping[str, str] = os.environ) -> Self:
        return cls(log_in(env), site.vault.mount)

    def read_for_update(self, path: str) -> Version:
        """The current version. One in a newer format is refused, so that it is not overwritten."""
        current = self.current(path)
        check_format(current.data or {}, self.place(path))
        return current

    def version(self, path: str, number: int) -> Version:
        """An earlier version, which must still have its data."""
        if not self.versioned:
            raise BadInput(
                self.place(path),
                "This is a KV version 1 mount, which keeps no earlier versions.",
                f"Run `vault kv enable-versioning {self.name}` to keep them from now on.",
            )
        if number > 0 and (found := self._fetch(path, number)).data is not None:
            return found
        kept = ", ".join(str(version.number) for version in self.history(path))
        raise BadInput(
            self.place(path),
            f"Version {number} is deleted, destroyed or was never written.",
            f"Choose from: {kept}." if kept else "No version is left.",
        )

    def history(self, path: str) -> list[Version]:
        """Every version that still has its data, oldest first."""
        with translate_errors(self._client, self.place(path)):
            try:
                numbers = self._get(self._url("metadata", path))["versions"] if self.versioned else ()
            except InvalidPath:
                return []
        versions = [self._fetch(path, number) for number in sorted(map(int, numbers))] or [self.current(path)]
        return [version for version in versions if version.data is not None]

    def replace(self, expected: Version, data: Mapping[str, object]) -> Version:
        """Write `data` if the path is still at `expected`. Unchanged data makes no new version.

        KV v1 has no check-and-set. There the path is read again just before the write, so a write that
        comes between those two requests is lost.
        """
        path, data = expected.path, dict(data)
        cause = "Someone else changed this meanwhile, and it is left so."
        conflict = Conflict(self.place(path), cause, "Run the command again.")
        if (expected.data == data or not self.versioned) and self.current(path) != expected:
            raise conflict
        if expected.data == data:
            return expected
        body = {"options": {"cas": expected.number}, "data": data} if self.versioned else data
        with translate_errors(self._client, self.place(path)):
            try:
                reply = self._client.adapter.post(self._url("data", path), json=body)
            except InvalidRequest as error:
                if "check-and-set" in str(error.errors):
                    raise conflict from None
                raise
        if not self.versioned:
            return Version(path, data, None)
        return Version.from_metadata(path, data, reply["data"])

    def destroy(self, path: str) -> None:
        """Remove every version permanently. The path then reads as never written, and counts from 1 again."""
        with translate_errors(self._client, self.place(path)):
            self._client.adapter.delete(self._url("metadata", path))
