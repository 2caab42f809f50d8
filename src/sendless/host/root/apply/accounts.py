"""Steps that change packages, users and groups."""

import grp
import pwd
import subprocess
from collections.abc import Sequence
from typing import Self

from sendless.host.root import confine
from sendless.host.root.apply import system, undo
from sendless.host.root.apply.step import BatchStep, Step
from sendless.host.root.apply.system import APT, run


class InstallPackage(BatchStep):
    name: str

    @classmethod
    def run_batch(cls, steps: Sequence[Self]) -> None:
        names, before = [step.name for step in steps], set(system.installed_packages())
        undo.note_packages(names, [])
        try:
            run(*APT, "install", *names)
        except subprocess.CalledProcessError:  # The package lists may be stale, or dpkg was interrupted.
            system.try_run("dpkg", "--configure", "--pending")
            system.try_run(*APT, "update")
            run(*APT, "install", *names)
        undo.note_packages(names, [name for name in system.installed_packages() if name not in before])


class EnsureGroup(Step):
    """Create the group, or take out every member that is not in `allowed`."""

    name: str
    allowed: tuple[str, ...]

    def run(self) -> None:
        undo.note_group(self.name)
        try:
            members = grp.getgrnam(self.name).gr_mem
        except KeyError:
            run("groupadd", "--system", self.name)
        else:
            run("gpasswd", "--members", ",".join(x for x in members if x in self.allowed), self.name)


class AddToGroup(Step):
    user: str
    group: str

    def run(self) -> None:
        run("gpasswd", "--add", self.user, self.group)


class EnsureUser(Step):
    name: str
    home: str
    groups: tuple[str, ...]
    shell: str

    def run(self) -> None:
        undo.note_user(self.name)
        groups = ",".join(self.groups)
        options = ("--gid", self.name, "--groups", groups, "--shell", self.shell, "--password", "!")
        try:
            pwd.getpwnam(self.name)
        except KeyError:  # A system user gets no subordinate ids.
            run("useradd", "--system", "--no-create-home", "--home-dir", self.home, *options, self.name)
        else:
            run("usermod", *options, self.name)


class ConfineUser(BatchStep):
    name: str

    @classmethod
    def run_batch(cls, steps: Sequence[Self]) -> None:
        users = sorted({step.name for step in steps})
        for name in users:
            undo.note_confinement(name)
        confine.main(users)


class RemoveUser(Step):
    name: str

    def run(self) -> None:
        system.delete_user(self.name)


class RemoveGroup(Step):
    name: str

    def run(self) -> None:
        system.delete_group(self.name)
