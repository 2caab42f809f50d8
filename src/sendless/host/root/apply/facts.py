"""The snapshot of a host, which is all that planning knows about it."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from sendless.host.common import pause
from sendless.host.root.apply.existing_openclaw import ExistingOpenClaw


@dataclass(frozen=True)
class NodeFacts:
    kind: str
    owner: str
    group: str
    mode: int
    has_access_xattr: bool = False  # an ACL or a capability
    sha256: str = ""
    ctime: float = 0


@dataclass(frozen=True)
class UserFacts:
    uid: int
    group: str
    home: str
    shell: str
    locked: bool


@dataclass(frozen=True)
class UnitFacts:
    active: bool
    enabled: bool
    started: float
    stale: bool = False  # it runs under an older unit file, user or groups


@dataclass(frozen=True)
class Snapshot:
    system: str
    arch: str
    python: str
    systemd: bool
    login: str
    last_command_id: str
    packages: frozenset[str]
    programs: frozenset[str]
    users: dict[str, UserFacts]
    groups: dict[str, list[str]]
    confinement_gaps: dict[str, list[str]]  # by user
    existing_openclaw: dict[str, ExistingOpenClaw]  # by the user of each gateway
    nodes: dict[str, NodeFacts]
    managed_paths: frozenset[str]  # those in the manifest of the last apply
    vendor_intact: bool
    units: dict[str, UnitFacts]
    undo_notes: dict[str, bool]  # as `undo.pending` gives them
    applied_digest: str = ""  # in the last record of an apply
    extra_outputs: dict[str, Any] = field(default_factory=dict)  # by call, and None for one that failed

    def has_content(self, path: str, text: str) -> bool:
        return path in self.nodes and self.nodes[path].sha256 == hashlib.sha256(text.encode()).hexdigest()

    def is_paused(self, agent: str) -> bool:
        return pause.marker_path(agent) in self.nodes
