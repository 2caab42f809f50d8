"""The policies that `init` writes give each person enough, and no more, on real Vault."""

import pytest

from sendless.credentials.vault.secrets import Vault
from sendless.credentials.vault.session import log_in
from sendless.credentials.vault.store import Store
from sendless.errors import SendlessError
from sendless.site.layout import lanes_of
from sendless.site.load import load_site
from tests.credentials.consent.workstation import CLIENT

TOKEN = "sendless/team/tokens/read"

pytestmark = pytest.mark.parametrize("kv_version", [1, 2])


@pytest.fixture
def log_in_as(desk, vault, mount, kv_version, monkeypatch):
    def switch(role):
        policy = desk.ok("vault", "policy", role, f"--kv-version={kv_version}").stdout
        vault.client.sys.create_or_update_policy(f"{mount}-{role}", policy)
        made = vault.client.auth.token.create(policies=[f"{mount}-{role}"], no_default_policy=True)
        monkeypatch.setenv("VAULT_TOKEN", made["auth"]["client_token"])
        return Store(log_in(vault.env | {"VAULT_TOKEN": made["auth"]["client_token"]}), mount)

    return switch


def refused(work, *args):
    with pytest.raises(SendlessError, match=r"(?i)forbid|not allow|permi|polic"):
        work(*args)


def test_an_operator_can_store_authorize_go_back_and_destroy_and_nothing_else(desk, log_in_as):
    store = log_in_as("operator")
    desk.ok("client", "put", "team", "client.json")
    desk.ok("authorize", "team")
    desk.ok("secret", "put", "assistant", "MODEL_KEY", input="value\n")
    assert len(store.history(TOKEN)) == 1
    store.destroy(TOKEN)
    assert desk.stored(TOKEN) is None
    refused(store.current, "payroll/database")
    refused(store.destroy, CLIENT)


def test_ops_can_read_what_an_apply_needs_and_write_nothing(ready, log_in_as, tmp_path):
    ready.ok("authorize", "team")
    store, site = log_in_as("ops"), load_site(tmp_path / "site.toml")
    assert [Vault.connect(site).lane_secret(lane).waiting for lane in lanes_of(site, "team")] == [
        False,
        False,
    ]
    refused(store.replace, store.current(TOKEN), {"refresh_token": "other"})
    refused(store.destroy, TOKEN)
    refused(store.current, "payroll/database")
