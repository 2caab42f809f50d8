"""Describe everything that the roles compare against, in one go. Changes nothing."""

import fcntl
import glob
import grp
import hashlib
import json
import os
import platform
import pwd
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from sendless.host.root import confine
from sendless.host.root.apply import existing_openclaw, system, undo, vendor

MANIFEST_FORMAT = 1
RUN_STDIN = "import sys; exec(sys.stdin.buffer.read())"
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFSOCK: "socket"}
UNIT_PROPERTIES = "ActiveState,UnitFileState,NeedDaemonReload,InactiveExitTimestampMonotonic,MainPID,User"


def main(ask: dict[str, Any]) -> int:
    system.prepare()
    try:
        with system.locked(fcntl.LOCK_SH) as last_run:
            print(json.dumps(_snapshot(ask, last_run.read())))
    except system.Problem as problem:
        print(json.dumps({"problem": str(problem)}))
    return 0


def _snapshot(ask: dict[str, Any], last_run: str) -> dict[str, Any]:
    release = platform.freedesktop_os_release()
    booted = os.path.isdir("/run/systemd/system")
    users, made = _users(), made_by(Path(ask["manifest"]))
    homes = [users[user]["home"] if user in users else f"/home/{user}" for user in ask["users"]]
    paths = {*homes, *made, *_found(ask["trees"], ask["patterns"], ask["whole"])}
    with ThreadPoolExecutor() as pool:
        beside = pool.submit(_printed_by, json.loads(sys.stdin.buffer.readline()))
        units = pool.submit(_units, ask["units"] if booted else "")
        packages = pool.submit(system.packages)
        intact = pool.submit(vendor.intact, Path(ask["wheels"]), Path(ask["vendor"]))
        nodes = {path: node for path, node in zip(paths, pool.map(_node, paths), strict=True) if node}
    return {
        "system": f"{release['ID']} {release.get('VERSION_ID', '')}".strip(),
        "arch": platform.machine(),
        "python": "{}.{}".format(*sys.version_info),
        "systemd": booted,
        "login": os.environ["SUDO_USER"],
        "last_run": last_run,
        "packages": packages.result(),
        "programs": [path for path in ask["programs"] if os.path.isfile(path) and os.access(path, os.X_OK)],
        "users": users,
        "groups": {group.gr_name: group.gr_mem for group in grp.getgrall()},
        "gaps": {user: [summary for summary, _ in confine.gaps(user)] for user in ask["users"]},
        "earlier": {
            user: asdict(existing_openclaw.survey(user, port))
            for user, port in ask["gateways"].items()
            if booted
        },
        "nodes": nodes,
        "made": made,
        "notes": undo.pending(),
        "vendor_intact": intact.result(),
        "units": units.result(),
        "beside": beside.result(),
    }


def _printed_by(program: str) -> Any:
    """None if it fails. Whoever needs its answer then runs it alone, and hears why."""
    with suppress(subprocess.CalledProcessError):
        return (
            json.loads(system.run(sys.executable, "-IS", "-c", RUN_STDIN, stdin=program.encode()))
            if program
            else None
        )
    return None


def _found(trees: list[str], patterns: list[str], whole: list[str]) -> set[str]:
    paths = {path for pattern in (*trees, *patterns) for path in glob.glob(pattern, include_hidden=True)}
    for tree in trees:
        for folder, folders, files in os.walk(tree):
            paths.update(os.path.join(folder, name) for name in (*folders, *files))
            folders[:] = [name for name in folders if os.path.join(folder, name) not in whole]
    return paths


def _node(path: str) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, NotADirectoryError):  # A ledger's journal comes and goes.
        return _described(path)
    return None


def _described(path: str) -> dict[str, Any]:
    info = os.lstat(path)
    kind = KINDS.get(stat.S_IFMT(info.st_mode), "other")
    return {
        "kind": kind,
        "owner": _names(pwd).get(info.st_uid, str(info.st_uid)),
        "group": _names(grp).get(info.st_gid, str(info.st_gid)),
        "mode": stat.S_IMODE(info.st_mode),
        "grants": not system.GRANTS.isdisjoint(os.listxattr(path, follow_symlinks=False)),
        "sha256": _content_digest(path) if kind == "file" and not path.startswith(system.DATA) else "",
        "changed": info.st_ctime,
    }


def _content_digest(path: str) -> str:
    if not path.endswith(".cred"):
        return system.digest(path)
    try:  # The ciphertext differs each time, so only what is inside can be compared.
        return hashlib.sha256(system.decrypted(path)).hexdigest()
    except subprocess.CalledProcessError:
        return ""


@cache
def _names(database: Any) -> dict[int, str]:
    """Names by id. Where two share an id, the first has it, as with `ls`."""
    entries = database.getpwall() if database is pwd else database.getgrall()
    return {entry[2]: entry[0] for entry in reversed(entries)}


def _users() -> dict[str, dict[str, Any]]:
    shadow = system.passwords()
    return {
        user.pw_name: {
            "uid": user.pw_uid,
            "group": _names(grp).get(user.pw_gid, str(user.pw_gid)),
            "home": os.path.realpath(user.pw_dir),
            "shell": user.pw_shell,
            "locked": user.pw_passwd == "x" and shadow.get(user.pw_name, "").startswith(("!", "*")),
        }
        for user in pwd.getpwall()
    }


def made_by(manifest: Path) -> list[str]:
    """The paths of the last apply. A damaged manifest names none, and is written again."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        document = json.loads(manifest.read_bytes())
        if document["format"] > MANIFEST_FORMAT:
            cause = (
                f"sendless {document['version']} wrote {manifest} in a format that this version cannot read."
            )
            raise system.Problem(f"{cause} Upgrade sendless.")
        return [str(path) for path in document["paths"]]
    return []


def _units(pattern: str) -> dict[str, dict[str, Any]]:
    names = system.unit_names(pattern)
    booted_at = time.time() - time.monotonic()
    return {
        name: {
            "active": shown["ActiveState"] == "active",
            "enabled": shown["UnitFileState"] == "enabled",
            "started": booted_at + int(shown["InactiveExitTimestampMonotonic"]) / 1e6,
            "stale": shown["NeedDaemonReload"] == "yes" or not _has_its_users_ids(shown),
        }
        for name, shown in system.show_units(names, UNIT_PROPERTIES).items()
    }


def _has_its_users_ids(unit: dict[str, str]) -> bool:
    """A process keeps the groups that it started with, whatever /etc/group says later."""
    if unit.get("MainPID", "0") == "0":
        return True
    try:
        user = pwd.getpwnam(unit["User"] or "root")
        lines = Path(f"/proc/{unit['MainPID']}/status").read_text().splitlines()
    except (KeyError, OSError):
        return False
    status = dict(line.split(":", 1) for line in lines)
    groups = {int(gid) for gid in f"{status['Gid']} {status['Groups']}".split()}
    return int(status["Uid"].split()[1]) == user.pw_uid and groups == set(
        os.getgrouplist(user.pw_name, user.pw_gid)
    )
