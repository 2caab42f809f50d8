"""Recognise the keys of an egress service wherever else they are. Only their names leave this module."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from sendless.host.common import host_key
from sendless.host.root.audit import processes
from sendless.host.root.audit.facts import SearchHit
from sendless.host.root.audit.scope import EgressScope
from sendless.host.root.audit.system import config_lines, read_text

MIN_LENGTH = 20  # A local server's key is often a plain word, which many files hold.
MAX_FILE_BYTES = 64 << 20
CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class EgressKeys:
    scope: EgressScope
    values: dict[str, str] = field(repr=False)  # by variable

    @classmethod
    def decrypt(cls, scope: EgressScope) -> "EgressKeys | None":
        try:
            stored = json.loads(host_key.decrypt(scope.credential) or "")
            return cls(scope, {name: str(key) for name, key in stored.items()})
        except (ValueError, AttributeError):
            return None

    @property
    def searchable(self) -> dict[str, bool]:
        return {name: len(key) >= MIN_LENGTH for name, key in self.values.items()}

    def names_in(self, data: bytes) -> list[str]:
        return [name for name, key in self.values.items() if len(key) >= MIN_LENGTH and key.encode() in data]

    def names_in_file(self, fd: int) -> list[str]:
        overlap = max((len(key.encode()) for key in self.values.values()), default=0)
        offsets = range(0, min(os.fstat(fd).st_size, MAX_FILE_BYTES), CHUNK_BYTES) if overlap else ()
        return sorted(
            {name for x in offsets for name in self.names_in(os.pread(fd, CHUNK_BYTES + overlap, x))}
        )

    def redact(self, text: str) -> str:
        for name in self.names_in(text.encode(errors="replace")):
            text = text.replace(self.values[name], f"({name})")
        return text

    def hits_outside_files(self, agent_pids: list[int]) -> Iterator[SearchHit]:
        """In any command line, since all users see those, and in what the agent's processes are given."""
        places = [f"/proc/{pid}/cmdline" for pid in processes.pids()]
        for path in (*places, *(f"/proc/{pid}/environ" for pid in agent_pids)):
            if names := self.names_in(read_text(path).encode()):
                yield key_hit(path, names)
        # By name too, for a key that is short or has since been replaced.
        next_start = dict(line.partition("=")[::2] for line in config_lines(self.scope.gateway_keys))
        environments = {f"/proc/{pid}/environ": processes.environment(pid) for pid in agent_pids}
        for path, variables in {self.scope.gateway_keys: next_start, **environments}.items():
            given = (name for name in self.values if variables.get(name))
            if names := [name for name in given if self.scope.placeholder not in variables[name]]:
                yield SearchHit("key", path, f"sets {', '.join(names)}, and not to a placeholder")


def key_hit(path: str, names: list[str]) -> SearchHit:
    return SearchHit("key", path, f"holds the key {', '.join(names)}")
