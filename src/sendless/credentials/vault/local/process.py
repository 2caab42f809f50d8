"""The server's process. It inherits a lock on its pid file, so a stale file never names a stranger."""

import fcntl
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from sendless.credentials.vault.local.folder import LOOPBACK, Folder
from sendless.errors import SendlessError

PATIENCE_SECONDS = 120


def running(folder: Folder) -> bool:
    try:
        with folder.pid.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def free_port(wanted: int) -> int:
    """The same as last time if it can be, so that VAULT_ADDR stays as it was."""
    try:
        with socket.create_server((LOOPBACK, wanted)) as trial:
            return int(trial.getsockname()[1])
    except OSError:
        if not wanted:
            raise
        return free_port(0)


def launch(folder: Folder, program: Path) -> None:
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


def terminate(folder: Folder) -> bool:
    """False if it was not running."""
    if not running(folder):
        return False
    os.kill(int(folder.pid.read_text()), signal.SIGTERM)
    wait_for(folder, "stop", lambda: not running(folder))
    return True


def wait_for(folder: Folder, verb: str, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        hopeless = not running(folder) or time.monotonic() > deadline
        if done():
            return
        if hopeless:
            raise SendlessError(folder.path, f"Vault did not {verb}.", f"Its reason is in {folder.log}.")
        time.sleep(0.05)
