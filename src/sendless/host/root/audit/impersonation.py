"""Run a function as another user, in a child process, so that the kernel decides what it may do."""

import ctypes
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from sendless.host.root.audit.child import Child
from sendless.host.root.audit.processes import process_status
from sendless.host.root.audit.system import CollectionError, lookup_user, safe_message

T = TypeVar("T")
PR_SET_DUMPABLE = 4
LIBC = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class UserContext:
    """A user's ids and groups, and optionally the namespaces of one of its units."""

    user: str
    uid: int
    gid: int
    groups: tuple[int, ...]
    view: str = "login"  # or the unit's name
    pid: int | None = None  # the process whose mount and network namespaces are entered

    @classmethod
    def for_login(cls, user: str) -> "UserContext":
        entry = lookup_user(user)
        return cls(user, entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(user, entry.pw_gid)))

    def in_unit(self, unit: str, pid: int) -> "UserContext":
        """The same user, with the groups and namespaces of a unit's running process."""
        if not (status := process_status(pid)):
            raise CollectionError(f"{unit} stopped during the audit")
        groups = tuple(int(gid) for gid in status["Groups"].split())
        return UserContext(self.user, self.uid, int(status["Gid"].split()[1]), groups, unit, pid)

    def run(self, function: Callable[[], T], timeout: float = 60, *, keep_root_euid: bool = False) -> T:
        """With `keep_root_euid`, `function` can list any folder while `os.access` answers for the user."""
        with self.start(function, timeout, keep_root_euid=keep_root_euid) as child:
            return child.result()

    def start(self, function: Callable[[], T], timeout: float, *, keep_root_euid: bool = False) -> Child[T]:
        def as_user() -> T:
            try:
                self._switch_user(0 if keep_root_euid else self.uid)
                return function()
            except Exception as error:
                raise CollectionError(f"as {self.user}: {safe_message(error)}") from None

        return Child(as_user, timeout, f"a check as {self.user}")

    def _switch_user(self, euid: int) -> None:
        if self.pid:
            for fd in [os.open(f"/proc/{self.pid}/ns/{kind}", os.O_RDONLY) for kind in ("net", "mnt")]:
                if LIBC.setns(fd, 0):
                    raise CollectionError(f"cannot enter {self.view}: {os.strerror(ctypes.get_errno())}")
        os.chdir("/")
        os.setgroups(self.groups)
        os.setresgid(self.gid, self.gid, self.gid)
        os.setresuid(self.uid, euid, euid)
        # Otherwise the user's own processes could ptrace this one and forge its result.
        LIBC.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
