"""On real Vault, each role's policy allows that role's commands and nothing else."""

import pytest

from sendless.credentials.vault.session import log_in
from sendless.credentials.vault.store import Store
from sendless.errors import SendlessError
from tests.credentials.controller import CLIENT_PATH

TOKEN_PATH = "sendless/team/tokens/read"

pytestmark = pytest.mark.parametrize("kv_version", [1, 2])


@pytest.fixture
def log_in_as(controller, vault, mount, kv_version, monkeypatch):
    def log_in_with_policy(role):
        policy = controller.succeeds("vault", "policy", role, f"--kv-version={kv_version}").stdout
        vault.client.sys.create_or_update_policy(f"{mount}-{role}", policy)
        created = vault.client.auth.token.create(policies=[f"{mount}-{role}"], no_default_policy=True)
        monkeypatch.setenv("VAULT_TOKEN", created["auth"]["client_token"])
        return Store(log_in(vault.env | {"VAULT_TOKEN": created["auth"]["client_token"]}), mount)

    return log_in_with_policy


def assert_denied(operation, *args):
    with pytest.raises(SendlessError, match=r"(?i)forbid|not allow|permi|polic"):
        operation(*args)


def test_an_operator_can_write_and_destroy_tokens_but_not_destroy_a_client_or_read_other_paths(
    controller, log_in_as
):
    store = log_in_as("operator")
    controller.succeeds("client", "put", "team", "client.json")
    controller.succeeds("authorize", "team")
    controller.succeeds("secret", "put", "assistant", "MODEL_KEY", input="value\n")
    assert len(store.history(TOKEN_PATH)) == 1
    store.destroy(TOKEN_PATH)
    assert controller.stored(TOKEN_PATH) is None
    assert_denied(store.current, "payroll/database")
    assert_denied(store.destroy, CLIENT_PATH)


def test_ops_can_read_what_an_apply_needs_and_write_nothing(with_client, log_in_as):
    with_client.succeeds("authorize", "team")
    store = log_in_as("ops")
    assert [with_client.lane_secret(index).waiting for index in (0, 1)] == [False, False]
    assert_denied(store.replace, store.current(TOKEN_PATH), {"refresh_token": "other"})
    assert_denied(store.destroy, TOKEN_PATH)
    assert_denied(store.current, "payroll/database")
