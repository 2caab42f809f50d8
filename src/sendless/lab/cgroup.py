"""Every process of a lab is in the lab's cgroup, and its mounts and namespaces belong to those processes.

Killing the cgroup therefore removes everything, without a record of what was started.
"""

import hashlib
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sendless.errors import BadInput, SendlessError, os_errors
from sendless.lab.processes import Argument, wait_until

DEFAULT_MOUNT = Path("/sys/fs/cgroup")


def cgroup2_mount() -> Path:
    for mount in (DEFAULT_MOUNT, DEFAULT_MOUNT / "unified"):
        if (mount / "cgroup.controllers").exists():
            return mount
    cause = f"cgroup2 is not mounted at {DEFAULT_MOUNT}."
    raise BadInput("lab", cause, "Run the lab on Linux 5.14 or newer.")


@dataclass(frozen=True)
class Cgroup:
    path: Path

    @classmethod
    def of_lab(cls, directory: Path) -> Self:
        return cls(cgroup2_mount() / f"sendless-lab-{hashlib.sha256(bytes(directory)).hexdigest()[:12]}")

    def __truediv__(self, name: str) -> "Cgroup":
        return Cgroup(self.path / name)

    def alive(self) -> bool:
        try:
            return "populated 1" in (self.path / "cgroup.events").read_text()
        except OSError:
            return False

    def pids(self) -> list[int]:
        try:
            return [int(pid) for pid in (self.path / "cgroup.procs").read_text().split()]
        except OSError:
            return []

    def command(self, *argv: Argument) -> list[Argument]:
        """A command that runs `argv` in this cgroup."""
        with os_errors(self.path, "Run the lab on a real or virtual machine, not in a container."):
            self.path.mkdir(parents=True, exist_ok=True)
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', self.path / "cgroup.procs", *argv]

    def spawn(self, *argv: Argument, log: Path, stdin: int = subprocess.DEVNULL) -> None:
        """Start a process that outlives this one."""
        with log.open("a") as output:
            command = self.command("setsid", "--fork", *argv)
            subprocess.run(command, stdin=stdin, stdout=output, stderr=output, cwd="/", umask=0o022)

    def destroy(self) -> None:
        if not wait_until(self._try_to_destroy, 60):
            raise SendlessError(self.path, "Processes in this cgroup do not end.", "Try again.")

    def _try_to_destroy(self) -> bool:
        with suppress(OSError):
            (self.path / "cgroup.kill").write_text("1")
            for child in sorted(self.path.glob("**/"), reverse=True):
                child.rmdir()
        return not self.path.exists()
