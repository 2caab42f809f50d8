"""The step that installs the pinned folder on a host. Standard library only."""

import os
import pwd
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sendless.host.common import tree_digest
from sendless.host.root.apply import system
from sendless.host.root.apply.system import Problem

PROBE_SECONDS = 180


def install(step: dict[str, Any], content: Iterable[bytes]) -> None:
    """The folder takes its name only once it has its digest and has run, so one that is there is whole."""
    path = Path(step["path"])
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=system.STAGED) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        _unpack(content, new)
        if (found := tree_digest.digest(str(new))) != step["sha256"]:
            raise Problem(
                f"it has the digest {found}, not {step['sha256']}. "
                "Delete ~/.cache/sendless/openclaw on the controller, and run this again."
            )
        os.chmod(scratch, 0o711)
        _probe(new / "bin/openclaw", step["version"])
        system.run("sync", "--file-system", scratch)
        if os.path.lexists(path):
            path.rename(Path(scratch, "old"))
        new.rename(path)


def _unpack(content: Iterable[bytes], folder: Path) -> None:
    command = ["tar", "--extract", "--gzip", "--no-same-owner", "--no-same-permissions", "-C", str(folder)]
    with tempfile.TemporaryFile() as complaints:
        tar = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=complaints)
        assert tar.stdin
        try:
            with suppress(BrokenPipeError), tar.stdin:
                tar.stdin.writelines(content)
        finally:
            tar.wait()
        if tar.returncode:
            complaints.seek(0)
            raise subprocess.CalledProcessError(tar.returncode, command, stderr=complaints.readline())


def _probe(command: Path, version: str) -> None:
    env = {"PATH": os.environ["PATH"], "HOME": pwd.getpwnam("nobody").pw_dir}
    done = system.run_as("nobody", [str(command), "--version"], PROBE_SECONDS, env=env)
    if done.returncode or version not in done.stdout.split():
        raise Problem(f"it does not run here: {' '.join((done.stderr or done.stdout).split())[:300]}")
