"""Snapshots of hosts that do not exist."""

import hashlib

from sendless.converge import resources as r
from sendless.host.root.apply.existing_openclaw import ExistingOpenClaw
from sendless.host.root.apply.facts import NodeFacts, Snapshot, UnitFacts, UserFacts
from sendless.site import layout

FOLDER = NodeFacts("directory", "root", "root", 0o755)
RUNNING = UnitFacts(active=True, enabled=True, started=20)
USER = UserFacts(900, "openclaw", "/home/openclaw", layout.NOLOGIN, locked=True)


def snapshot(**facts):
    """A bare Debian 12, except for these facts."""
    bare = {
        "system": "debian 12",
        "arch": "x86_64",
        "python": "3.11",
        "systemd": True,
        "login": "ops",
        "last_command_id": "",
        "packages": frozenset(),
        "programs": frozenset({"/usr/bin/openclaw"}),
        "managed_paths": frozenset(),
        "existing_openclaw": {"openclaw": ExistingOpenClaw()},
        "vendor_intact": True,
        **{name: {} for name in ("users", "groups", "confinement_gaps", "nodes", "units", "undo_notes")},
    }
    return Snapshot(**bare | facts)


def installed(file: r.File):
    sha256 = hashlib.sha256(file.content.encode()).hexdigest()
    return NodeFacts("file", file.owner, file.group, file.mode, sha256=sha256, ctime=10)
