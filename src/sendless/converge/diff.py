"""Decide what to change: a resource and a snapshot in, changes out. Touches no host."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sendless.artifacts.openclaw.archive import archive
from sendless.converge import resources as r
from sendless.converge.change import Change
from sendless.converge.deploy_inputs import Supplies
from sendless.converge.snapshot import FoundNode, Snapshot
from sendless.credentials.vault.entries import LaneSecret
from sendless.credentials.vault.lock import operator
from sendless.host.common import pause
from sendless.host.gate.config import TLS_CREDENTIAL as TLS
from sendless.site import layout, openclaw_pins


@dataclass
class Differ:
    """Fed resources in order, it remembers which units the changes so far have made stale."""

    found: Snapshot
    supplies: Supplies
    wheels: dict[Path, str]
    stale: set[str] = field(default_factory=set)
    paused: set[str] = field(default_factory=set)  # units that must stay down
    by: str = field(default_factory=operator)
    _folders: set[str] = field(default_factory=set)

    def changes(self, resource: r.Resource) -> list[Change]:
        if isinstance(resource, r.File) and any(
            pause.condition(agent) in resource.content.splitlines() for agent in self.found.paused
        ):
            self.paused.add(Path(resource.path).name)
        changes = list(self._changes(resource))
        self.stale.update(unit for change in changes for unit in change.restarts)
        if isinstance(resource, r.Node) and not isinstance(resource, r.Directory | r.Socket):
            self.stale.update(unit for unit in resource.restarts if self._newer(resource.path, unit))
        return changes

    def has_wheels(self) -> bool:
        kept = {
            node.sha256 for path, node in self.found.nodes.items() if path.startswith(f"{layout.WHEELS}/")
        }
        return self.found.vendor_intact and kept == set(self.wheels.values())

    def _newer(self, path: str, unit: str) -> bool:
        """True after a run that wrote the file and died before the restart."""
        node, running = self.found.nodes.get(path), self.found.units.get(unit)
        return bool(node and running and node.changed > running.started)

    def _changes(self, resource: r.Resource) -> Iterator[Change]:
        match resource:
            case r.Package(name) if name not in self.found.packages:
                yield Change(f"install the package {name}", {"do": "package", "name": name})
            case r.Group():
                yield from self._group(resource)
            case r.User():
                yield from self._user(resource)
            case r.Confinement(user):
                yield from (Change(gap, {"do": "confinement", "user": user}) for gap in self.found.gaps[user])
            case r.Unit():
                yield from self._unit(resource)
            case r.Directory() if resource.path not in self._folders:  # Two roles may need one.
                self._folders.add(resource.path)
                yield from self._node(resource, "directory")
            case r.Socket() if _drift(resource, self.found.nodes.get(resource.path), "socket"):
                self.stale.update(resource.restarts)
            case r.OpenClawFolder() if _drift(resource, self.found.nodes.get(resource.path), "directory"):
                version = openclaw_pins.VERSION
                step = {
                    "do": "openclaw",
                    "path": resource.path,
                    "sha256": resource.sha256,
                    "version": version,
                }
                summary = f"install OpenClaw {version} in {resource.path}"
                yield Change(summary, step, archive(self.found.arch), resource.restarts)
            case r.OpenClawConfig():
                how = {
                    "command": resource.command,
                    "user": resource.user,
                    "environment": resource.environment,
                }
                yield from self._text(resource, resource.content, "openclaw_config", **how)
            case r.File():
                yield from self._text(resource, resource.content)
            case r.GogBuild(build=build):
                program = self.supplies.builds[self.found.arch, build.kind]
                yield from self._node(resource, "gog_build", program, build.sha256, build=asdict(build))
            case r.Wheels():
                yield from self._wheels(resource)
            case r.LaneCredential(lane=lane):
                text = credential_text(self.supplies.lanes[lane.name])
                yield from self._text(resource, text, "credential", lane=lane.name, by=self.by)
            case r.AgentSecrets(agent=agent):
                text = environment_file(self.supplies.agent_secrets[agent.name])
                yield from self._text(
                    resource, text, "recorded", what="secrets", agent=agent.name, by=self.by
                )
            case r.ListenerKey(agent=name):
                yield from self._text(resource, self.supplies.listeners[name].tls, "encrypted", name=TLS)
            case r.BearerHash(agent=name):
                text = self.supplies.listeners[name].bearer
                yield from self._text(resource, text, "recorded", what="bearer", agent=name, by=self.by)
            case r.GatewayToken():
                yield from self._node(resource, "gateway_token")

    def _group(self, group: r.Group) -> Iterator[Change]:
        step = {"do": "group", "name": group.name, "members": group.members}
        if group.name not in self.found.groups:
            yield Change(f"create the group {group.name}", step)
        elif extra := sorted(set(self.found.groups[group.name]) - set(group.members)):
            yield Change(f"take {', '.join(extra)} out of the group {group.name}", step)
        for login in group.members if group.enlists else ():
            if login not in self.found.groups.get(group.name, ()):
                joining = {"do": "enlist", "name": group.name, "user": login}
                yield Change(f"add {login} to the group {group.name}", joining)

    def _user(self, user: r.User) -> Iterator[Change]:
        step = {
            "do": "user",
            "name": user.name,
            "home": user.home,
            "groups": user.groups,
            "shell": layout.NOLOGIN,
        }
        if not (found := self.found.users.get(user.name)):
            yield Change(f"create the user {user.name}", step, restarts=user.restarts)
            return
        groups = {name for name, members in self.found.groups.items() if user.name in members}
        fixes = [
            *(["lock the password"] if not found.locked else []),
            *([f"replace the shell {found.shell}"] if found.shell != layout.NOLOGIN else []),
            *([f"replace the primary group {found.group}"] if found.group != user.name else []),
            *(f"leave the group {name}" for name in sorted(groups - set(user.groups))),
            *(f"join the group {name}" for name in sorted(set(user.groups) - groups)),
        ]
        if fixes:
            yield Change(f"change the user {user.name}: {', '.join(fixes)}", step, restarts=user.restarts)

    def _unit(self, unit: r.Unit) -> Iterator[Change]:
        step = {"do": "start", "name": unit.name, "ready_url": unit.ready_url}
        found = self.found.units.get(unit.name)
        if unit.name in self.paused:
            if not found or not found.enabled:
                yield Change(f"enable {unit.name}, which is paused", step | {"do": "enable"})
            elif found.stale:
                yield Change(f"reload {unit.name}, which is paused", {"do": "reload"})
        elif not found or not found.active:
            yield Change(f"start {unit.name}", step)
        elif not found.enabled:
            yield Change(f"enable and restart {unit.name}", step)
        elif found.stale or unit.name in self.stale:
            yield Change(f"restart {unit.name}", step)

    def _wheels(self, wheels: r.Wheels) -> Iterator[Change]:
        wanted = {f"{wheels.kept}/{file.name}": (file, digest) for file, digest in self.wheels.items()}
        old = [
            path for path in self.found.nodes if str(Path(path).parent) == wheels.kept and path not in wanted
        ]
        changes = [Change(f"remove {path}", {"do": "remove", "path": path}) for path in sorted(old)]
        for path, (file, digest) in wanted.items():
            changes += self._node(r.Node(path=path, mode=0o644), "file", file, digest)
        yield from changes
        folder = self.found.nodes.get(wheels.path)
        if changes or not self.found.vendor_intact or _drift(wheels, folder, "directory"):
            step = {"do": "unpack", "path": wheels.path, "wheels": wheels.kept}
            yield Change(f"unpack the gate's libraries in {wheels.path}", step, restarts=wheels.restarts)

    def _text(self, node: r.Node, text: str, do: str = "file", **more: object) -> Iterator[Change]:
        content = text.encode()
        return self._node(node, do, content, hashlib.sha256(content).hexdigest(), **more)

    def _node(
        self, node: r.Node, do: str, content: bytes | Path | None = None, sha256: str = "", **more: object
    ) -> Iterator[Change]:
        found = self.found.nodes.get(node.path)
        if drift := _drift(node, found, "directory" if do == "directory" else "file", sha256):
            summary = f"update {node.path} ({', '.join(drift)})" if found else f"create {node.path}"
            place = {"path": node.path, "owner": node.owner, "group": node.group, "mode": node.mode}
            yield Change(summary, {"do": do, **place, "sha256": sha256, **more}, content, node.restarts)


def _drift(node: r.Node, found: FoundNode | None, kind: str, sha256: str = "") -> list[str]:
    if not found or found.kind != kind:
        return [f"not a {kind}"]
    differs = {
        "content": bool(sha256) and found.sha256 != sha256,
        f"owner was {found.owner}:{found.group}": (found.owner, found.group) != (node.owner, node.group),
        f"mode was {found.mode:04o}": found.mode != node.mode,
        "had an ACL or capability": found.grants,
    }
    return [what for what, does in differs.items() if does]


def credential_text(secret: LaneSecret) -> str:
    return json.dumps(asdict(secret), sort_keys=True)


def environment_file(values: dict[str, str]) -> str:
    """In systemd's syntax, where only these four characters are special inside double quotes."""
    escapes = str.maketrans({character: "\\" + character for character in '"\\`$'})
    return "".join(f'{name}="{value.translate(escapes)}"\n' for name, value in sorted(values.items()))
