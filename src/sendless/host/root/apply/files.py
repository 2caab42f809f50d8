"""Steps that change files. A file is written beside its place, checked there, and renamed."""

import grp
import json
import os
import pwd
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sendless.host.common import probe
from sendless.host.common.lane_config import Build
from sendless.host.root.apply import system, undo, vendor
from sendless.host.root.apply.system import Problem
from sendless.host.root.confine import set_aside

Step = dict[str, Any]
VALIDATE_SECONDS = 180


def directory(step: Step) -> None:
    path = Path(step["path"])
    if path.is_symlink() or (path.exists() and not path.is_dir()):
        set_aside(path)
    undo.directory(path, step["owner"])
    path.mkdir(mode=0o700, exist_ok=True)
    if step["path"].startswith(system.DATA) and step["owner"] != "root" and path.stat().st_uid == 0:
        # Data that went to root when its user was removed.
        owners = f"{step['owner']}:{step['group']}"
        system.run("chown", "--recursive", "--no-dereference", "--from=root", owners, str(path))
    descriptor = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        _own(descriptor, step)
    finally:
        os.close(descriptor)


def file(step: Step, content: Iterable[bytes]) -> None:
    with staged(step, content) as new:
        _check_digest(new, step)


def gog_build(step: Step, content: Iterable[bytes]) -> None:
    nobody = pwd.getpwnam("nobody")
    with staged(step, content) as new:
        _check_digest(new, step)
        build = Build(**step["build"] | {"path": str(new)})
        with probe.runner(build, nobody.pw_uid, [nobody.pw_gid, new.stat().st_gid]) as run:
            faults = probe.faults(build, probe.observe(build.kind, run))
        if faults:
            fix = "Build it again from the profile that `sendless profiles` writes, then `sendless pin`."
            raise Problem(f"{faults[0].sentence} {fix}")


def openclaw_config(step: Step, content: Iterable[bytes]) -> None:
    user = pwd.getpwnam(step["user"])
    with staged(step, content) as new, tempfile.TemporaryDirectory() as scratch:
        _check_digest(new, step)
        os.chown(scratch, user.pw_uid, user.pw_gid)
        apart = {"HOME": scratch, "OPENCLAW_STATE_DIR": scratch, "OPENCLAW_CONFIG_PATH": str(new)}
        validate = [step["command"], "config", "validate", "--json"]
        done = system.run_as(step["user"], validate, VALIDATE_SECONDS, env=step["environment"] | apart)
        if done.returncode:
            raise Problem(f"OpenClaw refuses it: {_complaint(done)}. Correct the agent's settings file.")


def unpack(step: Step) -> None:
    path = Path(step["path"])
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=system.STAGED) as scratch:
        vendor.unpack(Path(step["wheels"]), Path(scratch, "new"))
        if os.path.lexists(path):
            path.rename(Path(scratch, "old"))
        Path(scratch, "new").rename(path)


def remove(step: Step) -> None:
    path = Path(step["path"])
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def prune(step: Step) -> None:
    system.run("find", step["path"], "-depth", "-type", "d", "-empty", "-delete")


def stray(step: Step) -> None:
    set_aside(Path(step["path"]))


@contextmanager
def staged(step: Step, content: Iterable[bytes]) -> Iterator[Path]:
    """Yield the whole file under a temporary name. It takes its real name only if the block succeeds."""
    path = Path(step["path"])
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=system.STAGED, suffix=path.suffix)
    try:
        with open(descriptor, "wb") as new:
            new.writelines(content)
            new.flush()
            _own(descriptor, step)
            os.fsync(descriptor)
        yield Path(name)
        if path.is_dir() and not path.is_symlink():
            set_aside(path)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)


def _own(descriptor: int, step: Step) -> None:
    for grant in system.GRANTS.intersection(os.listxattr(descriptor)):
        os.removexattr(descriptor, grant)
    os.fchown(descriptor, pwd.getpwnam(step["owner"]).pw_uid, grp.getgrnam(step["group"]).gr_gid)
    os.fchmod(descriptor, step["mode"])


def _check_digest(new: Path, step: Step) -> None:
    if (found := system.digest(new)) != step["sha256"]:
        raise Problem(f"it arrived with SHA-256 {found}, not {step['sha256']}. Run this again.")


def _complaint(done: "subprocess.CompletedProcess[str]") -> str:
    try:
        return "; ".join(
            f"{issue['path']}: {issue['message']}" for issue in json.loads(done.stdout)["issues"]
        )
    except (ValueError, KeyError, TypeError):
        return " ".join((done.stderr or done.stdout).split())[-300:]
