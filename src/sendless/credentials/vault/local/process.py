"""The server's process. It holds a lock on its pid file, so a stale pid is never signalled."""

import fcntl
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sendless.credentials.vault.local_folder import LOOPBACK, VaultFolder
from sendless.errors import SendlessError
from sendless.host.common import locks

TIMEOUT_SECONDS = 120


def is_running(folder: VaultFolder) -> bool:
    with suppress(FileNotFoundError), folder.pid.open() as file:
        return not locks.acquire(file, 0, fcntl.LOCK_SH)
    return False


def free_port(preferred: int) -> int:
    """`preferred` if it is free, so that VAULT_ADDR does not change between starts."""
    try:
        with socket.create_server((LOOPBACK, preferred)) as server:
            return int(server.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port(0)


def launch(folder: VaultFolder, program: Path) -> None:
    """Start a server that outlives this command and its terminal."""
    with folder.pid.open("w") as pid, folder.log.open("w") as log:
        fcntl.flock(pid, fcntl.LOCK_EX)
        server = subprocess.Popen(
            [program, "server", f"-config={folder.config}"],
            env={"HOME": str(folder.path)},  # the user's VAULT_* settings may be about another Vault
            cwd=folder.path,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[pid.fileno()],
            start_new_session=True,
        )
        pid.write(f"{server.pid}\n")
    threading.Thread(target=server.wait, daemon=True).start()


def terminate(folder: VaultFolder) -> bool:
    """False if it was not running."""
    if not is_running(folder):
        return False
    os.kill(int(folder.pid.read_text()), signal.SIGTERM)
    wait_for(folder, "stop", lambda: not is_running(folder))
    return True


def wait_for(folder: VaultFolder, verb: str, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        give_up = not is_running(folder) or time.monotonic() > deadline
        if done():
            return
        if give_up:
            raise SendlessError(folder.path, f"Vault did not {verb}.", f"Its reason is in {folder.log}.")
        time.sleep(0.05)
