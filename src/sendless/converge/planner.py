"""Compare resources with a snapshot, and say what must change. It does no I/O."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from posixpath import dirname

from sendless.artifacts.openclaw.archive import archive
from sendless.converge import resources as r
from sendless.converge.change import Change, Content
from sendless.converge.deploy_inputs import DeployInputs
from sendless.credentials.vault.entries import LaneSecret
from sendless.host.root.apply import accounts, files, openclaw, secrets, stores, units
from sendless.host.root.apply.facts import Snapshot
from sendless.host.root.apply.step import Step
from sendless.site import layout, openclaw_pins


@dataclass
class Planner:
    """It takes resources in order, and remembers which units the changes so far will have to restart."""

    snapshot: Snapshot
    inputs: DeployInputs
    _stale_units: set[str] = field(default_factory=set)
    _planned: set[str | r.Group] = field(default_factory=set)

    def ensure(self, resources: Iterable[r.Resource]) -> list[Change]:
        """The changes that make these exist as described."""
        changes = []
        for resource in r.merge(resources):
            if not self._already_planned(resource):
                changes += self.add(self._changes(resource))
            if isinstance(resource, r.Node) and not isinstance(resource, r.Directory | r.Socket):
                self._stale_units.update(x for x in resource.restarts if self._newer(resource.path, x))
        return changes

    def add(self, changes: Iterable[Change]) -> list[Change]:
        """Take note of changes that were decided elsewhere."""
        changes = list(changes)
        self._stale_units.update(unit for change in changes for unit in change.restarts)
        return changes

    def _already_planned(self, resource: r.Resource) -> bool:
        """Two roles may describe the same path or group."""
        if not isinstance(resource, r.Node | r.Group):
            return False
        key = resource.path if isinstance(resource, r.Node) else resource
        planned = key in self._planned
        self._planned.add(key)
        return planned

    def _newer(self, path: str, unit: str) -> bool:
        """True after a run that wrote the file and died before the restart."""
        node, running = self.snapshot.nodes.get(path), self.snapshot.units.get(unit)
        return bool(node and running and node.ctime > running.started)

    def _changes(self, resource: r.Resource) -> Iterator[Change]:
        match resource:
            case r.Package(name):
                if name not in self.snapshot.packages:
                    yield Change(f"install the package {name}", accounts.InstallPackage(name))
            case r.Group():
                yield from self._group(resource)
            case r.User():
                yield from self._user(resource)
            case r.Confinement(user):
                yield from (
                    Change(x, accounts.ConfineUser(user)) for x in self.snapshot.confinement_gaps[user]
                )
            case r.Unit():
                yield from self._unit(resource)
            case r.Directory():
                yield from self._write(
                    resource, files.EnsureDirectory(destination(resource)), kind="directory"
                )
            case r.Socket():
                if self._drift(resource, "socket"):
                    self._stale_units.update(resource.restarts)
            case r.OpenClawFolder(path=path):
                if self._drift(resource, "directory"):
                    step = openclaw.InstallOpenClaw(path, resource.sha256, openclaw_pins.VERSION)
                    content = partial(archive, self.snapshot.arch)
                    yield Change(
                        f"install OpenClaw {step.version} in {path}", step, content, resource.restarts
                    )
            case r.GogBuild(build=build):
                install = files.InstallGogBuild(destination(resource), build.sha256, build)
                program = self.inputs.builds[self.snapshot.arch, build.kind]
                yield from self._write(resource, install, program, build.sha256)
            case r.Wheels():
                yield from self._wheels(resource)
            case r.StoreMarker(store=store):
                managed = (path in self.snapshot.managed_paths for path in (store.marker, store.folder))
                yield from self._write(resource, stores.CreateStore(store, destination(resource), *managed))
            case r.GatewayToken():
                yield from self._write(resource, secrets.GenerateGatewayToken(destination(resource)))
            case _:
                text = self._text(resource).encode()
                sha256 = hashlib.sha256(text).hexdigest()
                yield from self._write(resource, self._text_step(resource, sha256), text, sha256)

    def _text(self, node: r.Node) -> str:
        match node:
            case r.File():
                return node.content
            case r.LaneCredential():
                return credential_text(self.inputs.lanes[node.lane.name])
            case r.AgentSecrets():
                return environment_file(self.inputs.agent_secrets[node.agent])
            case r.EgressKeys():
                return keys_text(self.inputs.egress_keys.get(node.agent, {}))
            case r.ListenerKey():
                return self.inputs.listeners[node.agent].tls
            case r.PageKey():
                return self.inputs.page_keys[node.host]
            case r.BearerHash():
                return self.inputs.listeners[node.agent].bearer
        raise TypeError(f"{node.path}: a {type(node).__name__} cannot be planned.")

    def _text_step(self, node: r.Node, sha256: str) -> Step:
        to, operator = destination(node), self.inputs.operator
        match node:
            case r.OpenClawConfig():
                return openclaw.WriteOpenClawConfig(to, sha256, node.command, node.user, node.environment)
            case r.LaneCredential():
                return secrets.WriteLaneCredential(to, node.lane.name, operator)
            case r.EgressKeys():
                return secrets.WriteEncrypted(
                    to, node.name, secrets.LogRotation("secrets", node.agent, operator)
                )
            case r.EncryptedCredential():
                return secrets.WriteEncrypted(to, node.name)
            case r.AgentSecrets() | r.BearerHash():
                what = "secrets" if isinstance(node, r.AgentSecrets) else "bearer"
                return secrets.WriteSecretFile(to, sha256, secrets.LogRotation(what, node.agent, operator))
        return files.WriteFile(to, sha256)

    def _group(self, group: r.Group) -> Iterator[Change]:
        step, members = accounts.EnsureGroup(group.name, group.members), self.snapshot.groups.get(group.name)
        if members is None:
            yield Change(f"create the group {group.name}", step)
        elif extra := sorted(set(members) - set(group.members)):
            yield Change(f"take {', '.join(extra)} out of the group {group.name}", step)
        for login in group.logins:
            if login not in (members or ()):
                yield Change(f"add {login} to the group {group.name}", accounts.AddToGroup(login, group.name))

    def _user(self, user: r.User) -> Iterator[Change]:
        step = accounts.EnsureUser(user.name, user.home, user.groups, layout.NOLOGIN)
        if not (found := self.snapshot.users.get(user.name)):
            yield Change(f"create the user {user.name}", step, restarts=user.restarts)
            return
        groups = {name for name, members in self.snapshot.groups.items() if user.name in members}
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
        start, found = units.StartUnit(unit.name, unit.ready_url), self.snapshot.units.get(unit.name)
        if unit.paused_with and self.snapshot.is_paused(unit.paused_with):
            if not found or not found.enabled:
                yield Change(f"enable {unit.name}, which is paused", units.EnableUnit(unit.name))
            elif found.stale:
                yield Change(f"reload {unit.name}, which is paused", units.ReloadSystemd())
        elif not found or not found.active:
            yield Change(f"start {unit.name}", start)
        elif not found.enabled:
            yield Change(f"enable and restart {unit.name}", start)
        elif found.stale or unit.name in self._stale_units:
            yield Change(f"restart {unit.name}", start)

    def _wheels(self, wheels: r.Wheels) -> Iterator[Change]:
        wanted = {f"{wheels.archives}/{file.name}": file for file in self.inputs.wheels}
        old = sorted(x for x in self.snapshot.nodes if dirname(x) == wheels.archives and x not in wanted)
        changes = [Change(f"remove {path}", files.Remove(path)) for path in old]
        for path, file in wanted.items():
            node, sha256 = r.Node(path=path, mode=0o644), self.inputs.wheels[file]
            changes += self._write(node, files.WriteFile(destination(node), sha256), file, sha256)
        yield from changes
        if changes or not self.snapshot.vendor_intact or self._drift(wheels, "directory"):
            step = files.UnpackWheels(wheels.archives, wheels.path)
            yield Change(f"unpack the gate's libraries in {wheels.path}", step, restarts=wheels.restarts)

    def _write(
        self, node: r.Node, step: Step, content: Content | None = None, sha256: str = "", kind: str = "file"
    ) -> Iterator[Change]:
        if drift := self._drift(node, kind, sha256):
            exists = node.path in self.snapshot.nodes
            summary = f"update {node.path} ({', '.join(drift)})" if exists else f"create {node.path}"
            yield Change(summary, step, content, node.restarts, secret=isinstance(node, r.Secret))

    def _drift(self, node: r.Node, kind: str, sha256: str = "") -> list[str]:
        found = self.snapshot.nodes.get(node.path)
        if not found or found.kind != kind:
            return [f"not a {kind}"]
        differences = {
            "content": bool(sha256) and found.sha256 != sha256,
            f"owner was {found.owner}:{found.group}": (found.owner, found.group) != (node.owner, node.group),
            f"mode was {found.mode:04o}": found.mode != node.mode,
            "had an ACL or capability": found.has_access_xattr,
        }
        return [what for what, differs in differences.items() if differs]


def destination(node: r.Node) -> files.Destination:
    return files.Destination(node.path, node.owner, node.group, node.mode)


def credential_text(secret: LaneSecret) -> str:
    return json.dumps(asdict(secret), sort_keys=True)


def keys_text(keys: dict[str, str]) -> str:
    return json.dumps(keys, sort_keys=True)


def environment_file(values: dict[str, str]) -> str:
    """In systemd's syntax, where only these four characters are special inside double quotes."""
    escapes = str.maketrans({character: "\\" + character for character in '"\\`$'})
    return "".join(f'{name}="{value.translate(escapes)}"\n' for name, value in sorted(values.items()))
