"""Do something as another user, in a child process, so that the kernel decides what it may do."""

import ctypes
import os
import pickle
import select
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from sendless.host.root.audit.system import Unchecked, account, text

T = TypeVar("T")
PR_SET_DUMPABLE = 4
LIBC = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class Persona:
    user: str
    uid: int
    gid: int
    groups: tuple[int, ...]
    view: str = "login"
    pid: int | None = None  # whose mounts and network to use

    @classmethod
    def login(cls, user: str) -> "Persona":
        entry = account(user)
        return cls(user, entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(user, entry.pw_gid)))

    def inside(self, unit: str, pid: int) -> "Persona":
        """The same user as a running unit has it: with that process's groups, mounts and network."""
        status = status_of(pid)
        if not status:
            raise Unchecked(f"{unit} stopped during the audit")
        groups = tuple(int(gid) for gid in status["Groups"].split())
        return Persona(self.user, self.uid, int(status["Gid"].split()[1]), groups, unit, pid)

    def do(self, work: Callable[[], T], seconds: float = 60) -> T:
        """Run `work` wholly as this user."""
        return self._in_child(work, self.uid, seconds)

    def look(self, work: Callable[[], T], seconds: float) -> T:
        """Run `work` with this user's real ids and root's effective one.

        It can then list what the user could only guess at, while `os.access` answers for the user.
        """
        return self._in_child(work, 0, seconds)

    def _become(self, effective: int) -> None:
        if self.pid:
            for handle in [os.open(f"/proc/{self.pid}/ns/{kind}", os.O_RDONLY) for kind in ("net", "mnt")]:
                if LIBC.setns(handle, 0):
                    raise Unchecked(f"cannot enter {self.view}: {os.strerror(ctypes.get_errno())}")
        os.chdir("/")
        os.setgroups(self.groups)
        os.setresgid(self.gid, self.gid, self.gid)
        os.setresuid(self.uid, effective, effective)
        # Or the user's own processes could trace this one, and write its answer for it.
        LIBC.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)

    def _in_child(self, work: Callable[[], T], effective: int, seconds: float) -> T:
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                try:
                    self._become(effective)
                    answer: object = work()
                except Exception as error:
                    answer = Unchecked(f"as {self.user}: {explain(error)}")
                with open(writer, "wb") as pipe:
                    pickle.dump(answer, pipe)
            finally:
                os._exit(0)
        os.close(writer)
        received = bytearray()
        try:
            while select.select([reader], [], [], seconds)[0]:
                if not (chunk := os.read(reader, 1 << 16)):
                    break
                received += chunk
            else:
                raise Unchecked(f"a check as {self.user} did not finish in {seconds:.0f} s")
        finally:
            os.close(reader)
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, os.WNOHANG)  # one that is stuck in a file system must not hold us up
        if not received:
            raise Unchecked(f"a check as {self.user} was killed")
        result: T = pickle.loads(received)
        if isinstance(result, Unchecked):
            raise result
        return result


def status_of(pid: int) -> dict[str, str]:
    rows = (line.partition(":") for line in text(f"/proc/{pid}/status").split("\n") if line)
    return {key: value.strip() for key, _, value in rows}


def explain(error: Exception) -> str:
    """Other errors can quote the data that caused them, and that may be a secret."""
    return str(error) if isinstance(error, Unchecked | OSError) else type(error).__name__
