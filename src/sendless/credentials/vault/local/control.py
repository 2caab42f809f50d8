"""Starting and stopping the local Vault. Any start may be interrupted, and the next one finishes it."""

import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import hvac
from hvac.exceptions import VaultError

from sendless.artifacts.vault import vault_program
from sendless.cache import file_lock
from sendless.credentials.vault.local import keys, process
from sendless.credentials.vault.local_folder import LOOPBACK, State, VaultFolder
from sendless.credentials.vault.session import TIMEOUT_SECONDS, translate_errors
from sendless.errors import BadInput

MOUNT = "secret"
POLICY = "sendless-owner"
TOKEN_DAYS = 30


def start(folder: VaultFolder, read_passphrase: Callable[[bool], str]) -> str:
    """Create, start and unseal Vault, as each is needed. Write a login to `folder.env`, and return the URL.

    The argument of `read_passphrase` says whether the passphrase is a new one.
    """
    with _lock_folder(folder):
        state = folder.read_state() or State(0, None)
        passphrase = read_passphrase(state.locked_keys is None)
        if state.locked_keys is None:
            keys.check_strength(passphrase)
            vault_keys = None
            # No secret is stored before the keys are saved, so an interrupted first start can be discarded.
            process.terminate(folder)
            shutil.rmtree(folder.data, ignore_errors=True)
        else:
            vault_keys = keys.decrypt(state.locked_keys, passphrase, folder.state)
            if not any(folder.data.glob("*")):
                raise BadInput(folder.data, "This is missing or empty.", "Restore it from a backup.")
        if not process.is_running(folder):
            program = vault_program()
            state = State(process.free_port(state.port), state.locked_keys)
            folder.prepare(state)
            process.launch(folder, program)

        client = _connect(folder, state.port)
        with translate_errors(client, "its set-up"), client.session:
            if vault_keys is None:
                created = client.sys.initialize(secret_shares=1, secret_threshold=1)
                vault_keys = keys.Keys(created["keys_base64"][0], created["root_token"])
                folder.write_state(State(state.port, keys.encrypt(vault_keys, passphrase)))
            client.sys.submit_unseal_key(vault_keys.unseal_key)
            client.token = vault_keys.root_token
            token = _create_owner_token(folder, client)
        login = {"VAULT_ADDR": client.url, "VAULT_CACERT": str(folder.certificate), "VAULT_TOKEN": token}
        folder.write(folder.env, "".join(f"export {key}={shlex.quote(login[key])}\n" for key in login))
        return str(client.url)


def stop(folder: VaultFolder) -> bool:
    """False if it was not running."""
    if not folder.state.exists():
        raise BadInput(folder.path, "No Vault was ever started here.", "Name its folder with --dir.")
    with _lock_folder(folder):
        folder.env.unlink(missing_ok=True)
        return process.terminate(folder)


@contextmanager
def _lock_folder(folder: VaultFolder) -> Iterator[None]:
    try:
        folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with file_lock(folder.path):
            yield
    except OSError as error:
        raise BadInput(error.filename or folder.path, f"{error.strerror}.", "Mend that, and retry.") from None


def _connect(folder: VaultFolder, port: int) -> hvac.Client:
    client = hvac.Client(
        f"https://{LOOPBACK}:{port}", token="", verify=str(folder.certificate), timeout=4 * TIMEOUT_SECONDS
    )
    client.session.trust_env = False  # ignore proxy variables, since the server is on loopback
    process.wait_for(folder, "start", lambda: _succeeds(client.sys.read_seal_status))
    return client


def _create_owner_token(folder: VaultFolder, client: hvac.Client) -> str:
    """A token that can use the KV mount, and cannot administer Vault."""
    if f"{MOUNT}/" not in client.sys.list_mounted_secrets_engines()["data"]:
        client.sys.enable_secrets_engine("kv", MOUNT, options={"version": "2"})
    process.wait_for(folder, "mount its store", lambda: _succeeds(lambda: client.read(f"{MOUNT}/config")))
    capabilities = ["create", "read", "update", "delete", "list"]
    client.sys.create_or_update_policy(POLICY, {"path": {f"{MOUNT}/*": {"capabilities": capabilities}}})
    created = client.auth.token.create(policies=[POLICY], ttl=f"{TOKEN_DAYS * 24}h", renewable=False)
    return str(created["auth"]["client_token"])


def _succeeds(request: Callable[[], object]) -> bool:
    try:
        request()
    except (OSError, VaultError):
        return False
    return True
