"""Starting and stopping the local Vault. Any start may be interrupted, and the next one finishes it."""

import fcntl
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import hvac
from hvac.exceptions import VaultError

from sendless.artifacts.vault import vault_program
from sendless.credentials.vault.local import keys, process
from sendless.credentials.vault.local.folder import LOOPBACK, Folder, State
from sendless.credentials.vault.session import TIMEOUT_SECONDS, explained
from sendless.errors import BadInput

MOUNT = "secret"
POLICY = "sendless-owner"
TOKEN_DAYS = 30


def start(folder: Folder, passphrase_for: Callable[[bool], str]) -> str:
    """Make, start and unseal it, as far as each is needed, and write a login to `folder.env`. Gives its URL.

    `passphrase_for` is told whether the passphrase is a new one.
    """
    with _alone_in(folder):
        state = folder.read_state() or State(0, None)
        passphrase = passphrase_for(state.locked_keys is None)
        if state.locked_keys is None:
            keys.check_new(passphrase)
            unlocked = None
            # Nothing is stored before the keys are, so what an interrupted first start left is empty.
            process.terminate(folder)
            shutil.rmtree(folder.data, ignore_errors=True)
        else:
            unlocked = keys.unlock(state.locked_keys, passphrase, folder.state)
            if not any(folder.data.glob("*")):
                raise BadInput(folder.data, "This is missing or empty.", "Restore it from a backup.")
        if not process.running(folder):
            state = _launch(folder, state, vault_program())

        client = _connect(folder, state.port)
        with explained(client, "its set-up"), client.session:
            if unlocked is None:
                made = client.sys.initialize(secret_shares=1, secret_threshold=1)
                unlocked = keys.Keys(made["keys_base64"][0], made["root_token"])
                folder.write_state(State(state.port, keys.lock(unlocked, passphrase)))
            client.sys.submit_unseal_key(unlocked.unseal_key)
            client.token = unlocked.root_token
            token = _owner_token(folder, client)
        login = {"VAULT_ADDR": client.url, "VAULT_CACERT": str(folder.certificate), "VAULT_TOKEN": token}
        folder.write(folder.env, "".join(f"export {key}={shlex.quote(login[key])}\n" for key in login))
        return str(client.url)


def stop(folder: Folder) -> bool:
    """False if it was not running."""
    if not folder.state.exists():
        raise BadInput(folder.path, "No Vault was ever started here.", "Name its folder with --dir.")
    with _alone_in(folder):
        folder.env.unlink(missing_ok=True)
        return process.terminate(folder)


@contextmanager
def _alone_in(folder: Folder) -> Iterator[None]:
    try:
        folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    except OSError as error:
        raise BadInput(error.filename or folder.path, f"{error.strerror}.", "Mend that, and retry.") from None


def _launch(folder: Folder, state: State, program: Path) -> State:
    state = State(process.free_port(state.port), state.locked_keys)
    folder.path.chmod(0o700)
    folder.write_state(state)
    folder.write_certificate()
    folder.write_config(state.port)
    process.launch(folder, program)
    return state


def _connect(folder: Folder, port: int) -> hvac.Client:
    client = hvac.Client(
        f"https://{LOOPBACK}:{port}", token="", verify=str(folder.certificate), timeout=4 * TIMEOUT_SECONDS
    )
    client.session.trust_env = False  # no proxy stands between this process and loopback
    process.wait_for(folder, "start", lambda: _answers(client.sys.read_seal_status))
    return client


def _owner_token(folder: Folder, client: hvac.Client) -> str:
    """A login that can use the one mount, and cannot administer Vault."""
    if f"{MOUNT}/" not in client.sys.list_mounted_secrets_engines()["data"]:
        client.sys.enable_secrets_engine("kv", MOUNT, options={"version": "2"})
    process.wait_for(folder, "mount its store", lambda: _answers(lambda: client.read(f"{MOUNT}/config")))
    everything = ["create", "read", "update", "delete", "list"]
    client.sys.create_or_update_policy(POLICY, {"path": {f"{MOUNT}/*": {"capabilities": everything}}})
    made = client.auth.token.create(policies=[POLICY], ttl=f"{TOKEN_DAYS * 24}h", renewable=False)
    return str(made["auth"]["client_token"])


def _answers(ask: Callable[[], object]) -> bool:
    try:
        ask()
    except (OSError, VaultError):
        return False
    return True
