import secrets

import pytest

from sendless.artifacts.vault import vault_program
from sendless.credentials.consent import redirect
from sendless.credentials.vault.session import log_in
from sendless.credentials.vault.store import Store
from tests.credentials.consent.workstation import Desk


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, google, tmp_path_factory):
    """Whatever a test here does reaches the stand-in, never Google, and leaves the real home alone."""
    for name, value in google.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME", "SENDLESS_SITE", "VAULT_ADDR", "VAULT_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def kv_version():
    return 2


@pytest.fixture
def mount(vault, kv_version):
    """An empty mount of this test's own."""
    name = f"kv{secrets.token_hex(4)}"
    vault.client.sys.enable_secrets_engine("kv", name, options={"version": str(kv_version)})
    return name


@pytest.fixture
def store(vault, mount):
    return Store(log_in(vault.env), mount)


@pytest.fixture
def desk(vault, mount, store, google, tmp_path, monkeypatch):
    """An operator's machine: a site, a login to Vault, a downloaded client, and a person at the browser."""
    for name, value in vault.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    desk = Desk(google, store, mount)
    monkeypatch.setattr(redirect, "open_browser", desk.browse)
    return desk


@pytest.fixture
def ready(desk):
    """The same, with the client in Vault."""
    desk.ok("client", "put", "team", "client.json")
    return desk


@pytest.fixture(scope="session")
def vault_folder():
    """Found before any test has moved HOME, and the cache with it."""
    return vault_program().parent


@pytest.fixture
def vault_on_path(vault_folder, monkeypatch):
    monkeypatch.setenv("PATH", str(vault_folder), prepend=":")
