import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from sendless.credentials.operator import user_at_hostname
from sendless.credentials.vault.lock import LOCKS_PATH, Lease, lock_mailboxes
from sendless.credentials.vault.store import Conflict

HOLDER_SCRIPT = """
import os, sys
from sendless.credentials.vault.lock import lock_mailboxes
from sendless.credentials.vault.session import log_in
from sendless.credentials.vault.store import Store
with lock_mailboxes(Store(log_in(os.environ), sys.argv[1]), ["team"], "rotate token", seconds=86400):
    print("held", flush=True)
    sys.stdin.read()
"""


@contextmanager
def holder_process(vault, mount):
    command, pipe = [sys.executable, "-c", HOLDER_SCRIPT, mount], subprocess.PIPE
    with subprocess.Popen(command, env=os.environ | vault.env, stdin=pipe, stdout=pipe) as process:
        assert process.stdout.readline() == b"held\n"
        yield process


def acquire_and_release(store, *names):
    with lock_mailboxes(store, names, "authorize"):
        return store.current(f"{LOCKS_PATH}/{names[0]}").data["purpose"]


def overwrite_lock(store, **changes):
    seen = store.current(f"{LOCKS_PATH}/team")
    store.replace(seen, seen.data | changes)


@pytest.mark.parametrize("kv_version", [1, 2])
def test_a_second_operator_is_told_who_holds_the_mailbox(store):
    with lock_mailboxes(store, ["team"], "rotate token"):
        with pytest.raises(Conflict, match=f"{user_at_hostname()}.*rotate token"):
            acquire_and_release(store, "sales", "team")
        assert acquire_and_release(store, "sales") == "authorize"
    assert acquire_and_release(store, "team") == "authorize"


def test_a_killed_holder_blocks_other_machines_only_and_only_until_its_lease_ends(
    vault, mount, store, monkeypatch, tmp_path
):
    with holder_process(vault, mount) as process:
        with pytest.raises(Conflict):
            acquire_and_release(store, "team")
        process.kill()
    left_behind = store.current(f"{LOCKS_PATH}/team").data
    assert acquire_and_release(store, "team") == "authorize"

    monkeypatch.setenv("HOME", str(tmp_path))
    overwrite_lock(store, **left_behind)
    with pytest.raises(Conflict, match="lapses in"):
        acquire_and_release(store, "team")
    overwrite_lock(store, expires=0)
    assert acquire_and_release(store, "team") == "authorize"


def test_renewing_a_lock_that_another_run_took_fails_and_does_not_release_it(store):
    with lock_mailboxes(store, ["team"], "rotate token") as lease:
        lease.renew()
        overwrite_lock(store, run="another")
        with pytest.raises(Conflict, match="lapsed"):
            lease.renew()
    assert store.current(f"{LOCKS_PATH}/team").data["run"] == "another"


def test_a_lock_is_renewed_while_its_holder_works(store, monkeypatch):
    first_read, renewed, renew = threading.Event(), threading.Event(), Lease.renew

    def renew_after_the_first_read(lease):
        first_read.wait()
        renew(lease)
        renewed.set()

    monkeypatch.setattr(Lease, "renew", renew_after_the_first_read)
    with lock_mailboxes(store, ["team"], "rotate token", seconds=0.2):
        first = store.current(f"{LOCKS_PATH}/team").data["expires"]
        first_read.set()
        assert renewed.wait(60)
        latest = store.current(f"{LOCKS_PATH}/team").data["expires"]
    assert latest > first
