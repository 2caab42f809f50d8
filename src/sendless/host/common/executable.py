"""Runs a file whose digest has been verified, with a timeout and a limit on its output."""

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

CANNOT_RUN = 126  # the exit code that shells use for this
_MAX_STDERR = 2**16


class VerificationError(Exception):
    """The file is missing, or does not have the pinned digest. It has not been run."""


@dataclass(frozen=True)
class ProcessResult:
    code: int  # negative for a signal
    stdout: bytes
    stderr: str
    timed_out: bool = False


class Executable:
    """Keeps the file open, so that replacing its path later does not change what runs."""

    def __init__(self, path: str, sha256: str) -> None:
        try:
            self._file = open(path, "rb")  # noqa: SIM115
        except OSError as error:
            raise VerificationError(f"{path} cannot be opened: {error.strerror}.") from None
        self.sha256 = hashlib.file_digest(self._file, "sha256").hexdigest()
        if self.sha256 != sha256:
            self.close()
            raise VerificationError(f"{path} has the SHA-256 {self.sha256}, and {sha256} is pinned.")

    def close(self) -> None:
        self._file.close()

    def run(
        self,
        arguments: Sequence[str],
        *,
        environment: Mapping[str, str],
        timeout: float,
        stdin: bytes = b"",
        pass_fds: Sequence[int] = (),
        uid: int | None = None,
        gids: Sequence[int] = (),
    ) -> ProcessResult:
        """Kills the whole process group before it returns. With `uid`, `gids[0]` is the primary group."""
        descriptor = self._file.fileno()
        with memory_file(stdin) as source, memory_file() as stdout, memory_file() as stderr:
            try:
                process = subprocess.Popen(
                    [b"gog", *(argument.encode() for argument in arguments)],
                    executable=f"/proc/self/fd/{descriptor}",
                    pass_fds=(descriptor, *pass_fds),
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
                return ProcessResult(CANNOT_RUN, b"", f"it cannot be run: {error.strerror}")
            # Root in a container may lack the capability to limit another user's process.
            with suppress(ProcessLookupError, PermissionError):
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (MAX_RESULT, MAX_RESULT))
            timed_out = _wait_and_kill_group(process, timeout)
            stdout.seek(0)
            stderr.seek(0)
            errors = stderr.read(_MAX_STDERR).decode(errors="replace")
            return ProcessResult(process.returncode, stdout.read(MAX_RESULT), errors, timed_out)


def _wait_and_kill_group(process: subprocess.Popen[bytes], timeout: float) -> bool:
    """Returns whether the process timed out."""
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        os.killpg(process.pid, signal.SIGKILL)

    timer = threading.Timer(timeout, expire)
    try:
        timer.start()
        # WNOWAIT leaves the process unreaped, so its id cannot be reused before the group is killed.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        timer.cancel()
        timer.join()
    finally:
        timer.cancel()
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return expired.is_set() and process.returncode != 0
