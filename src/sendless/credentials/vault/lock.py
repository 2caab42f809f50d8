"""A lock for each mailbox, so that two people cannot change its secrets at once.

A lock is an entry in Vault that expires unless its holder renews it. The holder also holds a lock on a local
file, so that a later run on the same machine can tell that the holder was killed, and need not wait.
"""

import fcntl
import re
import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from sendless.cache import cache_dir, file_lock
from sendless.credentials.operator import user_at_hostname
from sendless.credentials.vault.entries import FORMAT
from sendless.credentials.vault.kv import Version
from sendless.credentials.vault.store import Conflict, Store
from sendless.errors import SendlessError
from sendless.host.common import locks

LEASE_SECONDS = 60
ACQUIRE_ATTEMPTS = 3
LOCKS_PATH = "sendless/operator-locks"  # cannot collide with a mailbox, whose name has no hyphen


class Locked(Conflict):
    """Another run holds the lock, for now."""


class Lease:
    def __init__(self, store: Store, purpose: str, seconds: float) -> None:
        self.run_id = secrets.token_hex(16)
        self._store, self._seconds = store, seconds
        self._entry = {"format": FORMAT, "holder": user_at_hostname(), "purpose": purpose, "run": self.run_id}
        self._paths: list[str] = []
        self._mutex = threading.Lock()
        self._released = threading.Event()

    def acquire(self, mailbox: str) -> None:
        """Reads that follow show every earlier write, since a standby applies writes in order."""
        path = f"{LOCKS_PATH}/{mailbox}"
        for _ in range(ACQUIRE_ATTEMPTS):
            current = self._store.read_for_update(path)
            if (entry := current.data) and (left := _seconds_left(entry)) > 0 and not _holder_is_dead(entry):
                raise Locked(
                    mailbox,
                    f"{entry.get('holder')!r} is running {entry.get('purpose')!r}.",
                    f"Run this again afterwards. If that run has died, its lock lapses in {left:.0f} s.",
                )
            self._paths.append(path)
            with suppress(Conflict):  # the read was stale, or another run was quicker
                self._extend(current)
                self._store.current(path)
                return
            self._paths.pop()
        raise Locked(mailbox, "Other runs keep taking its lock.", "Run the command again.")

    def renew(self) -> None:
        """Call this before each change. It raises Conflict if a lock has expired and another run has it."""
        with self._mutex:
            for path in self._paths:
                if not self._owns(current := self._store.current(path)):
                    raise Conflict(
                        self._store.place(path),
                        "This run's lock lapsed, and another run took it.",
                        "Run the command again when that one has finished.",
                    )
                self._extend(current)

    def renew_until_released(self) -> None:
        while not self._released.wait(self._seconds / 4):
            with suppress(SendlessError):  # the holder's own next `renew` reports the failure
                self.renew()

    def release(self) -> bool:
        """False if a lock may still be held. It then expires."""
        self._released.set()
        released = True
        with self._mutex:
            while self._paths:
                try:
                    if self._owns(current := self._store.current(self._paths.pop())):
                        self._store.replace(current, {"format": FORMAT})
                except SendlessError:
                    released = False
        return released

    def _owns(self, version: Version) -> bool:
        return (version.data or {}).get("run") == self.run_id

    def _extend(self, current: Version) -> None:
        self._store.replace(current, {**self._entry, "expires": time.time() + self._seconds})


@contextmanager
def lock_mailboxes(
    store: Store, names: Iterable[str], purpose: str, seconds: float = LEASE_SECONDS
) -> Iterator[Lease]:
    """Hold the locks of these mailboxes, or raise Conflict at once with none of them held."""
    lease = Lease(store, purpose, seconds)
    run_file = cache_dir("locks") / lease.run_id
    with file_lock(run_file), store.login.kept_alive():
        try:
            for name in sorted(set(names)):
                lease.acquire(name)
            threading.Thread(target=lease.renew_until_released, daemon=True).start()
            yield lease
        finally:
            if lease.release():  # otherwise the file tells the next run here that the holder has gone
                run_file.unlink(missing_ok=True)


def _seconds_left(entry: Mapping[str, Any]) -> float:
    expires = entry.get("expires")
    return expires - time.time() if isinstance(expires, int | float) else 0


def _holder_is_dead(entry: Mapping[str, Any]) -> bool:
    """True only if the holder ran on this machine and has left its file behind with no lock on it."""
    if entry.get("holder") == user_at_hostname() and re.fullmatch(r"[0-9a-f]{32}", str(entry.get("run"))):
        with suppress(OSError), (cache_dir("locks") / entry["run"]).open() as file:
            return locks.acquire(file, 0, fcntl.LOCK_SH)
    return False
