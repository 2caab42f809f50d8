"""One operator at a time for each mailbox.

A lock is an entry in Vault that lapses unless its holder keeps renewing it. The holder also keeps a file
locked on its own machine, so a later run there can tell that it was killed and need not wait.
"""

import fcntl
import getpass
import re
import secrets
import socket
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from sendless.cache import cache_dir
from sendless.credentials.vault.entries import FORMAT, check_format
from sendless.credentials.vault.store import Conflict, Store, Version
from sendless.errors import SendlessError

LEASE_SECONDS = 60
LOCKS = "sendless/operator-locks"  # no mailbox can have a hyphen in its name


def operator() -> str:
    """Who is running this command, for other operators to read. It proves nothing."""
    return f"{getpass.getuser()}@{socket.gethostname()}"


class Lease:
    def __init__(self, store: Store, claim: Mapping[str, object], seconds: float) -> None:
        self._store, self._claim, self._seconds = store, claim, seconds
        self._paths: list[str] = []
        self._mutex = threading.Lock()

    def renew(self) -> None:
        """Call this before each change. It raises Conflict if a lock has lapsed and been taken."""
        with self._mutex:
            for path in self._paths:
                if not self._owns(seen := self._store.current(path)):
                    raise Conflict(
                        self._store.place(path),
                        "This run's lock lapsed, and another run took it.",
                        "Run the command again when that one has finished.",
                    )
                self._write(seen)

    def _take(self, name: str) -> None:
        seen = self._store.current(f"{LOCKS}/{name}")
        check_format(seen.data or {}, self._store.place(seen.path))
        if seen.data and (left := _seconds_left(seen.data)) > 0 and not _died_here(seen.data):
            raise Conflict(
                name,
                f"{seen.data.get('holder')!r} is running {seen.data.get('purpose')!r}.",
                f"Run the command again afterwards. If that run has died, its lock lapses in {left:.0f} s.",
            )
        self._paths.append(seen.path)
        self._write(seen)

    def _release(self) -> None:
        with self._mutex:
            while self._paths:
                # A lock that cannot be given back lapses by itself.
                with suppress(SendlessError):
                    if self._owns(seen := self._store.current(self._paths.pop())):
                        self._store.replace(seen, {"format": FORMAT})

    def _keep(self, done: threading.Event) -> None:
        while not done.wait(self._seconds / 4):
            # The holder hears of a failure from its own next call to renew.
            with suppress(SendlessError):
                self.renew()

    def _owns(self, seen: Version) -> bool:
        return (seen.data or {}).get("run") == self._claim["run"]

    def _write(self, seen: Version) -> None:
        self._store.replace(seen, {**self._claim, "expires": time.time() + self._seconds})


@contextmanager
def locked(
    store: Store, names: Iterable[str], purpose: str, seconds: float = LEASE_SECONDS
) -> Iterator[Lease]:
    """Hold the locks of these mailboxes, or raise Conflict at once with none of them held."""
    run = secrets.token_hex(16)
    lease = Lease(store, {"format": FORMAT, "holder": operator(), "purpose": purpose, "run": run}, seconds)
    sign_of_life = cache_dir("locks") / run
    done = threading.Event()
    with sign_of_life.open("x") as file, ExitStack() as cleanup:
        fcntl.flock(file, fcntl.LOCK_EX)
        cleanup.callback(sign_of_life.unlink, missing_ok=True)
        cleanup.callback(lease._release)
        cleanup.callback(done.set)
        for name in sorted(set(names)):
            lease._take(name)
        threading.Thread(target=lease._keep, args=(done,), daemon=True).start()
        yield lease


def _seconds_left(claim: Mapping[str, Any]) -> float:
    expires = claim.get("expires")
    return expires - time.time() if isinstance(expires, int | float) else 0


def _died_here(claim: Mapping[str, Any]) -> bool:
    if claim.get("holder") != operator() or not re.fullmatch(r"[0-9a-f]{32}", str(claim.get("run"))):
        return False
    try:
        with (cache_dir("locks") / claim["run"]).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
