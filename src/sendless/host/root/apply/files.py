"""Steps that change files. A file is written under a temporary name, checked there, and renamed."""

import grp
import os
import pwd
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from sendless.host.common import probe
from sendless.host.common.executable import VerificationError
from sendless.host.common.lane_config import Build
from sendless.host.common.remote_call import Problem
from sendless.host.root.apply import system, undo, vendor
from sendless.host.root.apply.step import Step, UploadStep
from sendless.host.root.confine import set_aside


@dataclass(frozen=True)
class Destination:
    path: str
    owner: str
    group: str
    mode: int

    def set_access(self, descriptor: int) -> None:
        for attribute in system.ACCESS_XATTRS.intersection(os.listxattr(descriptor)):
            os.removexattr(descriptor, attribute)
        os.fchown(descriptor, pwd.getpwnam(self.owner).pw_uid, grp.getgrnam(self.group).gr_gid)
        os.fchmod(descriptor, self.mode)

    @contextmanager
    def staged(self, content: Iterable[bytes]) -> Iterator[Path]:
        """Yield the whole file under a temporary name. It takes its real name only if the block succeeds."""
        path = Path(self.path)
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=system.STAGED, suffix=path.suffix)
        try:
            with open(descriptor, "wb") as new:
                new.writelines(content)
                new.flush()
                self.set_access(descriptor)
                os.fsync(descriptor)
            yield Path(name)
            if path.is_dir() and not path.is_symlink():
                set_aside(path)
            os.replace(name, path)
        finally:
            Path(name).unlink(missing_ok=True)

    def write(self, content: bytes) -> None:
        with self.staged([content]):
            pass


class EnsureDirectory(Step):
    to: Destination

    def run(self) -> None:
        to, path = self.to, Path(self.to.path)
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            set_aside(path)
        undo.note_directory(path, to.owner)
        path.mkdir(mode=0o700, exist_ok=True)
        if to.path.startswith(system.DATA) and to.owner != "root" and path.stat().st_uid == 0:
            # This data went to root when its user was removed.
            owners = f"{to.owner}:{to.group}"
            system.run("chown", "--recursive", "--no-dereference", "--from=root", owners, to.path)
        descriptor = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            to.set_access(descriptor)
        finally:
            os.close(descriptor)


class WriteFile(UploadStep):
    to: Destination
    sha256: str

    def receive(self, content: Iterator[bytes]) -> None:
        with self.to.staged(content) as new:
            if (found := system.sha256_of(new)) != self.sha256:
                raise Problem(f"it arrived with SHA-256 {found}, not {self.sha256}. Run this again.")
            self.before_rename(new)

    def before_rename(self, new: Path) -> None:
        """A subclass may raise `Problem` here, which leaves the old file in place."""


class InstallGogBuild(WriteFile):
    build: Build

    def receive(self, content: Iterator[bytes]) -> None:
        with self.to.staged(content) as new:
            nobody, build = pwd.getpwnam("nobody"), replace(self.build, path=str(new))
            try:  # Opening a build checks its digest.
                with probe.open_build(build, nobody.pw_uid, [nobody.pw_gid, new.stat().st_gid]) as run:
                    faults = probe.faults(build, probe.observe(build.kind, run))
            except VerificationError as error:
                raise Problem(f"it did not arrive whole: {error} Run this again.") from None
            if faults:
                fix = "Build it again from the profile that `sendless profiles` writes, then `sendless pin`."
                raise Problem(f"{faults[0].message} {fix}")


class UnpackWheels(Step):
    wheels: str
    path: str

    def run(self) -> None:
        with staged_folder(Path(self.path)) as new:
            vendor.unpack(Path(self.wheels), new)


class Remove(Step):
    path: str

    def run(self) -> None:
        path = Path(self.path)
        if path.is_dir() and not path.is_symlink():
            system.remove_tree(path)
        else:
            path.unlink(missing_ok=True)


class RemoveEmptyFolders(Step):
    path: str

    def run(self) -> None:
        system.run("find", self.path, "-depth", "-type", "d", "-empty", "-delete")


class SetAside(Step):
    path: str

    def run(self) -> None:
        set_aside(Path(self.path))


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder, which replaces `path` if the block succeeds."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=system.STAGED) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        yield new
        if os.path.lexists(path):
            path.rename(Path(scratch, "old"))
        new.rename(path)
