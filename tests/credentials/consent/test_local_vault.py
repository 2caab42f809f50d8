"""`vault start`, with real Vault."""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hvac.exceptions import Forbidden

from sendless.credentials.vault.local import keys, process
from sendless.credentials.vault.local.folder import Folder, default_folder
from sendless.credentials.vault.session import log_in
from sendless.credentials.vault.store import Store
from tests.credentials.consent.workstation import sendless

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("vault_on_path")]

PASSPHRASE = "CANARY café au lait"
SAMPLE = Path(__file__).parents[2] / "samples/local-vault-1.json"


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path / "my vault é")
    yield made
    process.terminate(made)


@pytest.fixture
def cheap_guesses(monkeypatch):
    monkeypatch.setattr(keys, "COST", 2**4)


def start(folder, passphrase=PASSPHRASE):
    return sendless("vault", "start", "--dir", folder.path, input=passphrase)


def login(folder):
    return log_in(dict(word.split("=", 1) for word in shlex.split(folder.env.read_text()) if "=" in word))


def listening(pid):
    """Local addresses, as the kernel writes them."""
    sockets = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir() if path.is_socket()}
    rows = [
        row.split() for name in ("tcp", "tcp6") for row in Path("/proc/net", name).read_text().splitlines()
    ]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def test_it_is_loopback_only_encrypted_at_rest_and_outlasts_a_stop_and_a_crash(folder, cheap_guesses):
    assert start(folder).exit_code == 0
    client, state = login(folder), folder.read_state()
    store = Store(client, "secret")
    store.replace(store.current("a"), {"value": "CANARY-kept"})
    assert listening(int(folder.pid.read_text())) == [f"0100007F:{state.port:04X}"]
    with pytest.raises(Forbidden):
        client.sys.list_acl_policies()

    assert sendless("vault", "stop", "--dir", folder.path).stdout == "Vault is stopped and sealed.\n"
    unlocked = keys.unlock(state.locked_keys, PASSPHRASE, "")
    on_disk = b"".join(path.read_bytes() for path in folder.path.rglob("*") if path.is_file())
    secrets = ("CANARY", client.token, unlocked.unseal_key, unlocked.root_token)
    assert ([secret for secret in secrets if secret.encode() in on_disk], b"locked_keys" in on_disk) == (
        [],
        True,
    )
    assert folder.path.stat().st_mode & 0o777 == 0o700

    wrong = start(folder, "CANARY another one")
    assert (wrong.exit_code, "passphrase is wrong" in wrong.stderr, process.running(folder)) == (
        2,
        True,
        False,
    )
    assert start(folder, "CANARY cafe\u0301 au lait\r\n").exit_code == 0

    os.kill(int(folder.pid.read_text()), signal.SIGKILL)
    process.wait_for(folder, "die", lambda: not process.running(folder))
    assert "not running" in sendless("vault", "stop", "--dir", folder.path).stdout
    with socket.create_server(("127.0.0.1", folder.read_state().port)):
        assert start(folder).exit_code == 0
    assert Store(login(folder), "secret").current("a").data == {"value": "CANARY-kept"}


def test_a_first_start_that_dies_before_it_has_kept_the_keys_is_finished_by_the_next(
    folder, cheap_guesses, monkeypatch
):
    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(keys, "lock", die)
        assert start(folder).exit_code == 1
    assert start(folder).exit_code == 0
    pid = folder.pid.read_text()
    assert (start(folder).exit_code, folder.pid.read_text()) == (0, pid)
    assert Store(login(folder), "secret").versioned


def test_what_could_lose_or_expose_secrets_is_refused_before_anything_starts(folder):
    def refusal(passphrase=PASSPHRASE):
        result = start(folder, passphrase)
        assert (result.exit_code, folder.pid.exists()) == (2, False)
        return result.stderr

    assert "fewer than 12" in refusal("short")
    (folder.path / "notes").touch()
    assert "holds files, but no vault.json" in refusal()
    shutil.copy(SAMPLE, folder.state)
    # Getting this far shows that the keys of the first release's sample were opened.
    assert "data: This is missing or empty" in refusal("a sample passphrase")
    folder.state.write_text(json.dumps({"format": 2}))
    assert "Upgrade sendless" in refusal()
    folder.state.write_text("{")
    assert "damaged" in refusal()


def test_init_offers_it_only_when_there_is_no_vault(tmp_path, monkeypatch):
    assert "sendless vault start" in sendless("init", "--site", tmp_path / "a/site.toml").stdout
    monkeypatch.setenv("VAULT_ADDR", "https://vault.example.com")
    assert "vault start" not in sendless("init", "--site", tmp_path / "b/site.toml").stdout
    assert not default_folder().exists()


def test_at_a_terminal_init_starts_it_and_the_passphrase_is_not_shown(tmp_path):
    (ours, theirs), shown, folder = pty.openpty(), "", Folder(default_folder())
    command, ends = (
        [sys.executable, "-m", "sendless", "init"],
        dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    )
    dialogue = [
        (r"\[y/N\]: ?$", "y"),
        ("Vault: ?$", PASSPHRASE),
        ("confirmation: ?$", PASSPHRASE),
        ("Next:", ""),
    ]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **ends) as init:
        os.close(theirs)
        try:
            for prompt, answer in dialogue:
                while not re.search(prompt, shown):
                    shown += os.read(ours, 4096).decode()
                os.write(ours, f"{answer}\n".encode())
            assert (init.wait(), "CANARY" in shown) == (0, False)
            assert Store(login(folder), "secret").versioned
        finally:
            init.kill()
            os.close(ours)
            process.terminate(folder)
