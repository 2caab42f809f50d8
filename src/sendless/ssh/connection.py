"""One `ssh` connection to a host, which all of a run's commands share."""

import os
import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from sendless.errors import SendlessError, Unreachable
from sendless.ssh import pipes
from sendless.ssh.command import CONNECT_TIMEOUT, Destination, ssh_command

READY = "sendless-ready"
# The connection ends with its stdin, so a controller that is killed leaves none open.
HOLD_OPEN = f"echo {READY}; exec cat"
TERMINAL = threading.Lock()  # Hosts take turns to ask their questions.


class Connection:
    def __init__(self, name: str, destination: Destination) -> None:
        self.name, self.destination = name, destination
        self.sudo_password: str | None = None  # once the host has asked for one
        self._ssh: list[str] = []
        self._opened = ExitStack()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock, self._aborted = threading.Lock(), False

    def open(self) -> None:
        """It asks for a passphrase or a second factor only if the host lets nobody in without."""
        # Not in TMPDIR, which can be too long for a socket's name.
        folder = self._opened.enter_context(tempfile.TemporaryDirectory(prefix="sendless-", dir="/tmp"))
        socket = f"{folder}/ssh"
        self._ssh = ssh_command(self.destination, may_ask=False, shared=socket)
        errors = self._log_in(self._ssh, 2 * CONNECT_TIMEOUT)
        if errors and "Permission denied (" in errors and (os.isatty(0) or "SSH_ASKPASS" in os.environ):
            with TERMINAL:
                errors = self._log_in(ssh_command(self.destination, may_ask=True, shared=socket), None)
        if errors is not None:
            raise self._explain(errors)

    def close(self) -> None:
        self._opened.close()

    def abort(self) -> None:
        """From another thread: end what is running, and let nothing more start."""
        with self._lock:
            self._aborted = True
            for process in self._running:
                process.terminate()

    def command(self, remote: str, *, terminal: bool = False) -> list[str]:
        """The local command that runs `remote` on the host."""
        return [self._ssh[0], "-tt" if terminal else "-T", *self._ssh[1:], remote]

    def run(
        self,
        remote: str,
        stdin: Iterable[bytes],
        on_line: Callable[[bytes], object],
        timeout: float,
        only_silence: bool = False,
    ) -> tuple[int, str]:
        """Returns the exit status and stderr. The timeout is as for `pipes.exchange`."""
        errors = bytearray()
        with self._started(self.command(remote)) as process:
            for line in pipes.exchange(process, stdin, errors, timeout, only_silence):
                on_line(line)
            return process.wait(), errors.decode(errors="replace")

    def _log_in(self, ssh: list[str], timeout: float | None) -> str | None:
        """None if that worked, or else what ssh said."""
        master = [ssh[0], "-oControlMaster=yes", "-T", *ssh[1:], HOLD_OPEN]
        process, errors = self._opened.enter_context(self._started(master)), bytearray()
        try:
            # A login shell may print a greeting first.
            if any(line.endswith(READY.encode()) for line in pipes.exchange(process, None, errors, timeout)):
                return None
        except TimeoutError:
            return "timed out"
        return errors.decode(errors="replace")

    @contextmanager
    def _started(self, argv: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
        with self._lock:
            if self._aborted:
                raise Unreachable(self.name, "the SSH connection was closed.")
            pipe = subprocess.PIPE
            self._running.add(process := subprocess.Popen(argv, 0, stdin=pipe, stdout=pipe, stderr=pipe))
        with process:
            try:
                yield process
            finally:
                with self._lock:
                    self._running.remove(process)
                process.terminate()

    def _explain(self, errors: str) -> SendlessError:
        ssh = shlex.join(["ssh", *self.destination.arguments()])
        # A jump host's ssh has its say first, and the host's own then finds the connection closed.
        its_own = errors.rstrip().endswith("Host key verification failed.")
        key = "its SSH host key" if its_own else "its jump host's SSH key"
        if re.search("REVOKED HOST KEY|revoked by file", errors):
            return SendlessError(self.name, f"{key} is revoked.", "Find out why before you trust another.")
        if "HOST IDENTIFICATION HAS CHANGED" in errors:
            cause = f"{key} is not the one in known_hosts."
            return SendlessError(self.name, cause, "Find out why before you replace it.")
        if "you have requested strict checking" in errors:
            step = f"Run `{ssh}` once, and accept the key if its fingerprint is the host's."
            return SendlessError(self.name, f"{key} is not in known_hosts.", step)
        said = " ".join(errors.split())[-400:].rstrip(".") or "the login ran no command"
        cause = "SSH did not answer in time." if "timed out" in errors else f"SSH failed: {said}."
        return Unreachable(self.name, cause, f"Check that `{ssh}` works.")
