"""Read, in one call, everything on a host that the roles are compared with. Changes nothing."""

import fcntl
import glob
import grp
import hashlib
import json
import os
import platform
import pwd
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from sendless.host.common import host_key
from sendless.host.common.remote_call import Problem, call, to_json
from sendless.host.root import confine
from sendless.host.root.apply import existing_openclaw, rotation_log, system, undo, vendor
from sendless.host.root.apply.facts import NodeFacts, Snapshot, UnitFacts, UserFacts

MANIFEST_FORMAT = 1
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFSOCK: "socket"}
UNIT_PROPERTIES = "ActiveState,UnitFileState,NeedDaemonReload,InactiveExitTimestampMonotonic,MainPID,User"


@dataclass(frozen=True)
class ExtraCall:
    module: str
    function: str
    request: Any


@dataclass(frozen=True)
class SnapshotRequest:
    agent_users: list[str]
    gateway_ports: dict[str, int]  # by user
    programs: list[str]  # to look for
    trees: list[str]  # listed recursively
    opaque: list[str]  # folders in `trees` whose contents are not listed
    globs: list[str]
    unit_glob: str
    manifest: str
    wheels: str
    vendor: str
    extra_calls: dict[str, ExtraCall]  # read-only ones that run at the same time, to save round trips


def take_snapshot(request: SnapshotRequest) -> Snapshot:
    with system.locked(fcntl.LOCK_SH) as lock_file:
        vendor_intact = _fork(partial(vendor.intact, Path(request.wheels), Path(request.vendor)), lock_file)
        extra_outputs = {
            name: _fork(partial(call, getattr(import_module(x.module), x.function), x.request), lock_file)
            for name, x in request.extra_calls.items()
        }
        release = platform.freedesktop_os_release()
        booted = os.path.isdir("/run/systemd/system")
        users, managed = _users(), manifest_paths(Path(request.manifest))
        homes = [users[user].home if user in users else f"/home/{user}" for user in request.agent_users]
        paths = {*homes, *managed, *_list_paths(request)}
        nodes = {path: node for path in paths if (node := _node(path))}
        gateways = request.gateway_ports.items() if booted else ()
        return Snapshot(
            system=f"{release['ID']} {release.get('VERSION_ID', '')}".strip(),
            arch=platform.machine(),
            python="{}.{}".format(*sys.version_info),
            systemd=booted,
            login=os.environ["SUDO_USER"],
            last_command_id=lock_file.read(),
            packages=frozenset(system.installed_packages()),
            programs=frozenset(x for x in request.programs if os.path.isfile(x) and os.access(x, os.X_OK)),
            users=users,
            groups={group.gr_name: group.gr_mem for group in grp.getgrall()},
            confinement_gaps={user: [gap for gap, _ in confine.gaps(user)] for user in request.agent_users},
            existing_openclaw={user: existing_openclaw.detect(user, port) for user, port in gateways},
            nodes=nodes,
            managed_paths=frozenset(managed),
            units=_units(request.unit_glob if booted else ""),
            undo_notes=undo.pending(),
            applied_digest=rotation_log.applied_digest(),
            vendor_intact=vendor_intact() is True,
            extra_outputs={name: output() for name, output in extra_outputs.items()},
        )


def manifest_paths(manifest: Path) -> list[str]:
    """The paths of the last apply. A damaged manifest names none, and is written again."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        document = json.loads(manifest.read_bytes())
        if document["format"] > MANIFEST_FORMAT:
            cause = f"sendless {document['version']} wrote {manifest} in a format"
            raise Problem(f"{cause} that this version cannot read. Upgrade sendless.")
        return [str(path) for path in document["paths"]]
    return []


def _fork(function: Callable[[], object], lock_file: TextIO) -> Callable[[], Any]:
    """Start it in a process of its own. What this returns waits for its result as JSON, or None if it failed.

    A process gets a core to itself, and a call may change its user. No secret has been read yet.
    """
    reading, writing = os.pipe()
    if os.fork() == 0:
        try:
            os.close(lock_file.fileno())  # so that one that hangs holds up no later run
            os.close(reading)
            with open(writing, "w") as pipe:
                print(to_json(function()), file=pipe)
        finally:
            os._exit(0)
    os.close(writing)

    def result() -> Any:
        with open(reading) as pipe, suppress(ValueError):
            return json.loads(pipe.readline())
        return None

    return result


def _list_paths(request: SnapshotRequest) -> set[str]:
    patterns = (*request.trees, *request.globs)
    paths = {path for pattern in patterns for path in glob.glob(pattern, include_hidden=True)}
    for tree in request.trees:
        for folder, folders, files in os.walk(tree):
            paths.update(os.path.join(folder, name) for name in (*folders, *files))
            folders[:] = [name for name in folders if os.path.join(folder, name) not in request.opaque]
    return paths


def _node(path: str) -> NodeFacts | None:
    with suppress(FileNotFoundError, NotADirectoryError):  # SQLite's journal files come and go.
        info = os.lstat(path)
        kind = KINDS.get(stat.S_IFMT(info.st_mode), "other")
        return NodeFacts(
            kind=kind,
            owner=_names_by_id(pwd).get(info.st_uid, str(info.st_uid)),
            group=_names_by_id(grp).get(info.st_gid, str(info.st_gid)),
            mode=stat.S_IMODE(info.st_mode),
            has_access_xattr=not system.ACCESS_XATTRS.isdisjoint(os.listxattr(path, follow_symlinks=False)),
            sha256=_content_sha256(path) if kind == "file" and not path.startswith(system.DATA) else "",
            ctime=info.st_ctime,
        )
    return None


def _content_sha256(path: str) -> str:
    if not path.endswith(".cred"):
        return system.sha256_of(path)
    plain = host_key.decrypt(path)  # The ciphertext differs each time, so only the plaintext can be compared.
    return "" if plain is None else hashlib.sha256(plain).hexdigest()


@cache
def _names_by_id(database: Any) -> dict[int, str]:
    """Where two names share an id, the first has it, as with `ls`."""
    entries = database.getpwall() if database is pwd else database.getgrall()
    return {entry[2]: entry[0] for entry in reversed(entries)}


def _users() -> dict[str, UserFacts]:
    shadow = system.password_hashes()
    return {
        user.pw_name: UserFacts(
            uid=user.pw_uid,
            group=_names_by_id(grp).get(user.pw_gid, str(user.pw_gid)),
            home=os.path.realpath(user.pw_dir),
            shell=user.pw_shell,
            locked=user.pw_passwd == "x" and shadow.get(user.pw_name, "").startswith(("!", "*")),
        )
        for user in pwd.getpwall()
    }


def _units(pattern: str) -> dict[str, UnitFacts]:
    booted_at = time.time() - time.monotonic()
    return {
        name: UnitFacts(
            active=shown["ActiveState"] == "active",
            enabled=shown["UnitFileState"] == "enabled",
            started=booted_at + int(shown["InactiveExitTimestampMonotonic"]) / 1e6,
            stale=shown["NeedDaemonReload"] == "yes" or not _runs_with_current_ids(shown),
        )
        for name, shown in system.show_units(system.unit_names(pattern), UNIT_PROPERTIES).items()
    }


def _runs_with_current_ids(unit: dict[str, str]) -> bool:
    """A process keeps the groups that it started with, whatever /etc/group says later."""
    if unit.get("MainPID", "0") == "0":
        return True
    try:
        user = pwd.getpwnam(unit["User"] or "root")
        lines = Path(f"/proc/{unit['MainPID']}/status").read_text().splitlines()
    except (KeyError, OSError):
        return False
    status = dict(line.split(":", 1) for line in lines)
    uid, gids = int(status["Uid"].split()[1]), set(map(int, f"{status['Gid']} {status['Groups']}".split()))
    return uid == user.pw_uid and gids == set(os.getgrouplist(user.pw_name, user.pw_gid))
