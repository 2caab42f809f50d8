import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from sendless.credentials.vault.lock import LOCKS, locked, operator
from sendless.credentials.vault.store import Conflict

pytestmark = pytest.mark.slow

HOLDER = """
import os, sys
from sendless.credentials.vault.lock import locked
from sendless.credentials.vault.session import log_in
from sendless.credentials.vault.store import Store
with locked(Store(log_in(os.environ), sys.argv[1]), ["team"], "rotate token"):
    print("held", flush=True)
    sys.stdin.read()
"""


@contextmanager
def holder(vault, mount):
    command, pipe = [sys.executable, "-c", HOLDER, mount], subprocess.PIPE
    with subprocess.Popen(command, env=os.environ | vault.env, stdin=pipe, stdout=pipe) as process:
        assert process.stdout.readline() == b"held\n"
        yield process


def take(store, *names):
    with locked(store, names, "authorize"):
        return store.current(f"{LOCKS}/{names[0]}").data["purpose"]


def forge(store, **changes):
    seen = store.current(f"{LOCKS}/team")
    store.replace(seen, seen.data | changes)


@pytest.mark.parametrize("kv_version", [1, 2])
def test_a_second_operator_is_told_who_holds_the_mailbox(store):
    with locked(store, ["team"], "rotate token"):
        with pytest.raises(Conflict, match=f"{operator()}.*rotate token"):
            take(store, "sales", "team")
        assert take(store, "sales") == "authorize"
    assert take(store, "team") == "authorize"


def test_a_killed_holder_blocks_other_machines_only_and_only_until_its_lease_ends(
    vault, mount, store, monkeypatch, tmp_path
):
    with holder(vault, mount) as process:
        with pytest.raises(Conflict):
            take(store, "team")
        process.kill()
    left_behind = store.current(f"{LOCKS}/team").data
    assert take(store, "team") == "authorize"

    monkeypatch.setenv("HOME", str(tmp_path))
    forge(store, **left_behind)
    with pytest.raises(Conflict, match="lapses in"):
        take(store, "team")
    forge(store, expires=time.time() - 1)
    assert take(store, "team") == "authorize"


def test_a_holder_whose_lock_was_taken_finds_out_and_leaves_it_alone(store):
    with locked(store, ["team"], "rotate token") as lease:
        lease.renew()
        forge(store, run="another")
        with pytest.raises(Conflict, match="lapsed"):
            lease.renew()
    assert store.current(f"{LOCKS}/team").data["run"] == "another"


def test_a_lock_is_renewed_while_its_holder_works(store):
    with locked(store, ["team"], "rotate token", seconds=0.2):
        first = store.current(f"{LOCKS}/team").data["expires"]
        for _ in range(600):
            if (latest := store.current(f"{LOCKS}/team").data["expires"]) > first:
                break
            time.sleep(0.05)
    assert latest > first
