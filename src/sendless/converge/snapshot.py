"""The one fact that a run reads from a host, and whether the kit can work there."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename, dirname
from typing import Any, get_args

from pydantic import TypeAdapter
from pyinfra.api.host import Host

from sendless.converge import approvers, takeover
from sendless.errors import SendlessError
from sendless.host.common import pause
from sendless.host.root.apply import rotation_log
from sendless.host.root.apply.existing_openclaw import Earlier
from sendless.host.root.apply.system import DATA
from sendless.site import layout, openclaw_pins
from sendless.site.layout import Agent
from sendless.site.model import Arch
from sendless.ssh import bundle, fleet

SYSTEMS = {"debian 12": "Debian 12", "debian 13": "Debian 13", "ubuntu 24.04": "Ubuntu 24.04"}

# Everything in these is the kit's own, so anything that no role describes does not belong.
TREES = (layout.ETC, layout.OPT)
UNIT_FOLDERS = (
    layout.UNITS,
    "/etc/systemd/system.control",
    "/run/systemd/system",
    "/run/systemd/system.control",
)
UNIT_FILES = tuple(f"{folder}/sendless-*" for folder in UNIT_FOLDERS)
# Of these the kit owns the folders, and not what is in them.
FOLDERS = {layout.LANE_HOMES: 2, f"{DATA}*": 2, layout.RUN: 2, str(rotation_log.FOLDER): 0}


@dataclass(frozen=True)
class FoundNode:
    kind: str
    owner: str
    group: str
    mode: int
    grants: bool = False  # it has an ACL or a capability
    sha256: str = ""
    changed: float = 0


@dataclass(frozen=True)
class FoundUser:
    uid: int
    group: str
    home: str
    shell: str
    locked: bool


@dataclass(frozen=True)
class FoundUnit:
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
    last_run: str
    packages: frozenset[str]
    programs: frozenset[str]
    users: dict[str, FoundUser]
    groups: dict[str, list[str]]
    gaps: dict[str, list[str]]
    earlier: dict[str, Earlier]  # by the user of each gateway
    nodes: dict[str, FoundNode]
    made: frozenset[str]  # the paths in the manifest of the last apply
    vendor_intact: bool
    units: dict[str, FoundUnit]
    notes: dict[str, bool] = field(default_factory=dict)  # see host.undo.pending
    beside: Any = None  # what another program printed, which ran at the same time

    def holds(self, path: str, text: str) -> bool:
        return path in self.nodes and self.nodes[path].sha256 == hashlib.sha256(text.encode()).hexdigest()

    @cached_property
    def paused(self) -> list[str]:
        return [basename(path) for path in self.nodes if dirname(path) == pause.FOLDER]

    def platform(self, agents: Sequence[Agent]) -> layout.Platform:
        homes = {agent.user: self.users[agent.user].home for agent in agents if agent.user in self.users}
        return layout.Platform(self.arch, self.python, homes)


def take(host: Host, agents: Sequence[Agent], beside: str = "") -> Snapshot:
    """`beside` is a program from `bundle` that only looks, and shares the command to save a round trip."""
    folders = [folder + "/*" * level for folder, depth in FOLDERS.items() for level in range(depth + 1)]
    ask = {
        "users": [agent.user for agent in agents],
        "programs": [
            *takeover.programs(agents),
            *(agent.settings.notify[0] for agent in agents if agent.settings.notify),
        ],
        "gateways": takeover.ports(agents),
        "trees": TREES,
        "whole": [layout.VENDOR, openclaw_pins.FOLDERS],  # not looked into
        "patterns": [f"{openclaw_pins.FOLDERS}/*", *folders, *UNIT_FILES, layout.APT_HOOK],
        "units": UNIT_FILES[0],
        "manifest": layout.MANIFEST,
        "wheels": layout.WHEELS,
        "vendor": layout.VENDOR,
    }
    answer = fleet.run(host, bundle.program("sendless.host.root.apply.snapshot", ask), [json.dumps(beside)])
    if "problem" in answer:
        raise SendlessError(host.name, answer["problem"])
    return _SNAPSHOT.validate_python(answer)


def preflight(name: str, found: Snapshot, agents: Sequence[Agent]) -> None:
    """Refuse, before anything changes, a host that the kit cannot provision or would damage."""
    if found.system not in SYSTEMS:
        raise SendlessError(name, f"it runs {found.system}.", f"Use one of {', '.join(SYSTEMS.values())}.")
    if found.arch not in get_args(Arch):
        raise SendlessError(name, f"it is {found.arch}.", f"Use {' or '.join(get_args(Arch))}.")
    if not found.systemd:
        raise SendlessError(name, "systemd is not running there.", "Use a host that boots with systemd.")
    approvers.refuse_unfit(name, found, agents)
    for agent in agents:
        if agent.user in found.users and (reason := _unfit(agent.user, found)):
            step = f"Name a user that is the agent's alone in agents.{agent.name}.user; the kit creates it."
            raise SendlessError(name, f'the user "{agent.user}" cannot be an agent\'s: {reason}.', step)
    takeover.preflight(name, found, agents)


def _unfit(name: str, found: Snapshot) -> str | None:
    user = found.users[name]
    home = found.nodes.get(user.home)
    if name == found.login:
        return "it is the SSH login, and an agent's user has no shell and no sudo"
    if not 100 <= user.uid < 65534:
        return f"its uid, {user.uid}, is one of the system's own"
    if twins := [other for other, entry in found.users.items() if entry.uid == user.uid and other != name]:
        return f'it shares its uid with "{twins[0]}"'
    if not re.fullmatch(r"(/[\w.+-]+){2,}", user.home, re.ASCII):
        return f"its home, {user.home!r}, is not a plain path of its own"
    if user.home != f"/home/{name}" and not (home and home.owner == name):
        return f"it does not own its home, {user.home}"
    return None


_SNAPSHOT = TypeAdapter(Snapshot)
