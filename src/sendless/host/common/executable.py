"""Run exactly the file whose digest was checked, within a deadline and a limit on what it writes."""

import hashlib
import os
import resource
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sendless.host.common.wire import MAX_RESULT, memory_file

CANNOT_RUN = 126  # as a shell has it
_MAX_STDERR = 2**16


class WrongFile(Exception):
    """The file is missing, or is not the one that was pinned. It has not been run."""


@dataclass(frozen=True)
class Outcome:
    code: int  # negative for a signal
    stdout: bytes
    stderr: str
    timed_out: bool = False


class Executable:
    """Holds the file open, so that nothing done to its path afterwards changes what runs."""

    def __init__(self, path: str, sha256: str) -> None:
        try:
            self._file = open(path, "rb")  # noqa: SIM115
        except OSError as error:
            raise WrongFile(f"{path} cannot be opened: {error.strerror}.") from None
        self.sha256 = hashlib.file_digest(self._file, "sha256").hexdigest()
        if self.sha256 != sha256:
            self.close()
            raise WrongFile(f"{path} has the SHA-256 {self.sha256}, and {sha256} is pinned.")

    def close(self) -> None:
        self._file.close()

    def run(
        self,
        arguments: Sequence[str],
        *,
        environment: Mapping[str, str],
        deadline: float,
        stdin: bytes = b"",
        inherit: Sequence[int] = (),
        uid: int | None = None,
        gids: Sequence[int] = (),
    ) -> Outcome:
        """When this returns, the whole process group has been ended. With `uid`, `gids[0]` is the primary."""
        descriptor = self._file.fileno()
        with memory_file(stdin) as source, memory_file() as stdout, memory_file() as stderr:
            try:
                process = subprocess.Popen(
                    [b"gog", *(argument.encode() for argument in arguments)],
                    executable=f"/proc/self/fd/{descriptor}",
                    pass_fds=(descriptor, *inherit),
                    env=environment,
                    cwd="/",
                    stdin=source,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                    user=uid,
                    group=None if uid is None else gids[0],
                    extra_groups=None if uid is None else gids,
                )
            except OSError as error:
                return Outcome(CANNOT_RUN, b"", f"it cannot be run: {error.strerror}")
            # Root in a container may lack the capability to limit another user's process.
            with suppress(ProcessLookupError, PermissionError):
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (MAX_RESULT, MAX_RESULT))
            timed_out = _finish(process, deadline)
            stdout.seek(0)
            stderr.seek(0)
            complaint = stderr.read(_MAX_STDERR).decode(errors="replace")
            return Outcome(process.returncode, stdout.read(MAX_RESULT), complaint, timed_out)


def _finish(process: subprocess.Popen[bytes], deadline: float) -> bool:
    """Wait for the process, and say whether the deadline ended it."""
    late = threading.Event()

    def expire() -> None:
        late.set()
        os.killpg(process.pid, signal.SIGKILL)

    timer = threading.Timer(deadline, expire)
    try:
        timer.start()
        # Until it is reaped, its id cannot pass to a process that we would kill by mistake.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        timer.cancel()
        timer.join()
    finally:
        timer.cancel()
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return late.is_set() and process.returncode != 0
