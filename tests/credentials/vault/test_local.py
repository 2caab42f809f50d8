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
from sendless.credentials.vault.local_folder import VaultFolder, default_folder
from sendless.credentials.vault.session import log_in
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput
from tests.credentials.controller import sendless

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("vault_on_path")]

PASSPHRASE = "CANARY café au lait"
SAMPLE = Path(__file__).parents[2] / "samples/local-vault-1.json"


@pytest.fixture
def folder(tmp_path):
    folder = VaultFolder(tmp_path / "my vault é")
    yield folder
    process.terminate(folder)


@pytest.fixture
def fast_scrypt(monkeypatch):
    monkeypatch.setattr(keys, "SCRYPT_N", 2**4)


def start(folder, passphrase=PASSPHRASE):
    return sendless("vault", "start", "--dir", folder.path, input=passphrase)


def login(folder):
    return log_in(dict(word.split("=", 1) for word in shlex.split(folder.env.read_text()) if "=" in word))


def listening_addresses(pid):
    """In the hexadecimal format of /proc/net/tcp."""
    sockets = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir() if path.is_socket()}
    rows = [
        row.split() for name in ("tcp", "tcp6") for row in Path("/proc/net", name).read_text().splitlines()
    ]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def test_vault_is_loopback_only_encrypted_at_rest_and_survives_a_stop_and_a_crash(folder, fast_scrypt):
    assert start(folder).exit_code == 0
    client, state = login(folder), folder.read_state()
    store = Store(client, "secret")
    store.replace(store.current("a"), {"value": "CANARY-kept"})
    assert listening_addresses(int(folder.pid.read_text())) == [f"0100007F:{state.port:04X}"]
    with pytest.raises(Forbidden):
        client.sys.list_acl_policies()

    assert sendless("vault", "stop", "--dir", folder.path).stdout == "Vault is stopped and sealed.\n"
    vault_keys = keys.decrypt(state.locked_keys, PASSPHRASE, "")
    on_disk = b"".join(path.read_bytes() for path in folder.path.rglob("*") if path.is_file())
    secrets = ("CANARY", client.token, vault_keys.unseal_key, vault_keys.root_token)
    assert [secret for secret in secrets if secret.encode() in on_disk] == []
    assert b"locked_keys" in on_disk
    assert folder.path.stat().st_mode & 0o777 == 0o700

    wrong = start(folder, "CANARY another one")
    assert (wrong.exit_code, process.is_running(folder)) == (2, False)
    assert "passphrase is wrong" in wrong.stderr
    assert start(folder, "CANARY cafe\u0301 au lait\r\n").exit_code == 0

    os.kill(int(folder.pid.read_text()), signal.SIGKILL)
    process.wait_for(folder, "die", lambda: not process.is_running(folder))
    assert "not running" in sendless("vault", "stop", "--dir", folder.path).stdout
    with socket.create_server(("127.0.0.1", folder.read_state().port)):
        assert start(folder).exit_code == 0
    assert Store(login(folder), "secret").current("a").data == {"value": "CANARY-kept"}


def test_a_first_start_interrupted_before_the_keys_are_saved_is_finished_by_the_next(
    folder, fast_scrypt, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(keys, "encrypt", interrupt)
        assert start(folder).exit_code == 1
    assert start(folder).exit_code == 0
    pid = folder.pid.read_text()
    assert (start(folder).exit_code, folder.pid.read_text()) == (0, pid)
    assert Store(login(folder), "secret").versioned


def test_a_weak_passphrase_or_a_damaged_folder_is_refused_before_vault_starts(folder):
    def refusal(passphrase=PASSPHRASE):
        result = start(folder, passphrase)
        assert (result.exit_code, folder.pid.exists()) == (2, False)
        return result.stderr

    assert "fewer than 12" in refusal("short")
    (folder.path / "notes").touch()
    assert "holds files, but no vault.json" in refusal()
    shutil.copy(SAMPLE, folder.state)
    # This error comes after decryption, so it shows that the first release's keys can be decrypted.
    assert "data: This is missing or empty" in refusal("a sample passphrase")
    folder.state.write_text(json.dumps({"format": 2}))
    assert "Upgrade sendless" in refusal()
    folder.state.write_text("{")
    assert "damaged" in refusal()


def test_the_vault_in_the_default_folder_is_found_unless_a_variable_names_another(fast_scrypt):
    folder = VaultFolder(default_folder())

    def refusal(**variables):
        with pytest.raises(BadInput) as caught:
            log_in(os.environ | variables)
        return str(caught.value)

    assert "VAULT_ADDR: This is not set" in refusal()
    try:
        assert "whenever no VAULT_* variable is set" in start(folder).stdout
        assert Store(log_in(os.environ), "secret").versioned
        assert "VAULT_ADDR: This is not set" in refusal(VAULT_TOKEN="of-another-vault")
        other = log_in(os.environ | {"VAULT_ADDR": "https://127.0.0.1:1", "VAULT_TOKEN": "other"})
        assert (other.url, other.token) == ("https://127.0.0.1:1", "other")
        folder.env.chmod(0o620)
        assert "not yours alone" in refusal()
        folder.write(folder.env, folder.env.read_text().replace("127.0.0.1", "127.0.0.1:1@vault.example.com"))
        assert "not as `vault start` wrote it" in refusal()
        assert sendless("vault", "stop").exit_code == 0
        assert "It is stopped. Run `sendless vault start`." in refusal()
    finally:
        process.terminate(folder)


def test_init_offers_a_local_vault_only_when_vault_addr_is_not_set(tmp_path, monkeypatch):
    assert "sendless vault start" in sendless("init", "--site", tmp_path / "a/site.toml").stdout
    monkeypatch.setenv("VAULT_ADDR", "https://vault.example.com")
    assert "vault start" not in sendless("init", "--site", tmp_path / "b/site.toml").stdout
    assert not default_folder().exists()


def test_at_a_terminal_init_starts_vault_and_does_not_echo_the_passphrase(tmp_path):
    (master, slave), shown, folder = pty.openpty(), "", VaultFolder(default_folder())
    command = [sys.executable, "-m", "sendless", "init", "--account=a@b.example", "--host=b", "--model=xai/m"]
    command.append("--no-draft")
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    dialogue = [
        (r"\[y/N\]: ?$", "y"),
        ("Vault: ?$", PASSPHRASE),
        ("confirmation: ?$", PASSPHRASE),
        ("Next:", ""),
    ]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **streams) as init:
        os.close(slave)
        try:
            for prompt, answer in dialogue:
                while not re.search(prompt, shown):
                    shown += os.read(master, 4096).decode()
                os.write(master, f"{answer}\n".encode())
            assert (init.wait(), "CANARY" in shown) == (0, False)
            assert Store(login(folder), "secret").versioned
        finally:
            init.kill()
            os.close(master)
            process.terminate(folder)
