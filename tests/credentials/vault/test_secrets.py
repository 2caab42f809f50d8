import socket
import traceback
import uuid

import pytest
import requests

from sendless.credentials.vault.entries import LaneSecret
from sendless.credentials.vault.secrets import SecretReader
from sendless.credentials.vault.store import Store
from sendless.errors import BadInput, Unreachable
from sendless.site.layout import lanes_of
from tests.site.sample import site

pytestmark = pytest.mark.slow

CLIENT = {"installed": {"client_id": "1.apps.example.com", "client_secret": "CANARY-client"}}
AUTHORIZED = LaneSecret("1.apps.example.com", "CANARY-client", "CANARY-token")
TOKEN_PATH = "sendless/team/tokens/read"


class SeededMount:
    """A mount of its own in the real Vault, with a client and the read lane's token."""

    def __init__(self, vault, version):
        self.root, self.env, self.version = vault.client, dict(vault.env), version
        self.mount = f"teams/{uuid.uuid4().hex}"
        self.root.sys.enable_secrets_engine("kv", path=self.mount, options={"version": str(version)})
        self.put("sendless/team/client", CLIENT)
        self.put(TOKEN_PATH, {"refresh_token": "CANARY-token"})

    def put(self, path, data):
        kv = self.root.secrets.kv.v2 if self.version == 2 else self.root.secrets.kv.v1
        kv.create_or_update_secret(path, data, mount_point=self.mount)

    def policy(self, glob):
        name = uuid.uuid4().hex
        self.root.sys.create_or_update_policy(
            name, {"path": {f"{self.mount}/{glob}": {"capabilities": ["read"]}}}
        )
        return name

    def connect(self, *replacements, **env):
        self.site = site('"secret"', f'"{self.mount}"', *replacements)
        self.read, self.draft = lanes_of(self.site, "team")
        return SecretReader(self.site, Store.connect(self.site, self.env | env))

    def secret(self, **env):
        return self.connect(**env).lane_secret(self.read)

    def refusal(self, kind=BadInput, **env):
        with pytest.raises(kind) as caught:
            self.secret(**env)
        shown = "".join(traceback.format_exception(caught.value, limit=0))
        assert "CANARY" not in shown
        assert self.env["VAULT_TOKEN"] not in shown
        return str(caught.value)


@pytest.fixture
def seeded(vault):
    return SeededMount(vault, 2)


@pytest.mark.parametrize("version", [1, 2])
def test_secrets_are_read_from_either_kv_version(vault, version):
    seeded = SeededMount(vault, version)
    seeded.put("sendless/agent-secrets/assistant/MODEL_KEY", {"value": "CANARY-key\n"})
    secrets = seeded.connect()
    assert secrets.lane_secret(seeded.read) == AUTHORIZED
    assert secrets.lane_secret(seeded.draft).waiting
    assert secrets.agent_secret("assistant", "MODEL_KEY") == "CANARY-key"
    with pytest.raises(BadInput, match="Run `sendless secret put assistant OTHER`"):
        secrets.agent_secret("assistant", "OTHER")


def test_a_lanes_own_client_overrides_the_mailboxs(seeded):
    seeded.put("shared", {"client_id": "shared", "client_secret": "s"})
    seeded.put("own", {"client_id": "own", "client_secret": "s"})
    secrets = seeded.connect("lanes =", 'client = "shared"\nclients.draft = "own"\nlanes =')
    assert [secrets.lane_secret(lane).client_id for lane in (seeded.read, seeded.draft)] == ["shared", "own"]


def test_each_path_is_read_once(seeded):
    # One request for the mount, one for the client, and one for each lane's token.
    token = seeded.root.auth.token.create(policies=[seeded.policy("*")], num_uses=4)["auth"]["client_token"]
    secrets = seeded.connect(VAULT_TOKEN=token)
    assert [secrets.lane_secret(lane).waiting for lane in (seeded.read, seeded.draft) * 2] == [
        False,
        True,
    ] * 2
    assert "invalid or has expired" in seeded.refusal(VAULT_TOKEN=token)


def test_a_deleted_or_destroyed_token_is_an_error_not_a_waiting_lane(seeded):
    seeded.root.secrets.kv.v2.delete_latest_version_of_secret(TOKEN_PATH, mount_point=seeded.mount)
    assert f"undelete -mount={seeded.mount} -versions=1 {TOKEN_PATH}" in seeded.refusal()
    seeded.root.secrets.kv.v2.destroy_secret_versions(TOKEN_PATH, [1], mount_point=seeded.mount)
    assert "is destroyed" in seeded.refusal()


def test_a_forbidden_token_path_is_an_error_not_a_waiting_lane(seeded):
    policy = seeded.policy("data/sendless/team/client")
    token = seeded.root.auth.token.create(policies=[policy])["auth"]["client_token"]
    assert f"{TOKEN_PATH}: Vault says permission denied" in seeded.refusal(VAULT_TOKEN=token)


def test_approle_logs_in_until_its_secret_id_is_used_up(seeded):
    approle = seeded.root.auth.approle
    if "approle/" not in seeded.root.sys.list_auth_methods():
        seeded.root.sys.enable_auth_method("approle")
    approle.create_or_update_approle("inputs", token_policies=[seeded.policy("*")], secret_id_num_uses=1)
    env = {
        "VAULT_TOKEN": "",
        "VAULT_ROLE_ID": approle.read_role_id("inputs")["data"]["role_id"],
        "VAULT_SECRET_ID": approle.generate_secret_id("inputs")["data"]["secret_id"] + "\n",
    }
    assert seeded.secret(**env) == AUTHORIZED
    assert "refused this AppRole login" in seeded.refusal(**env)


def test_a_pasted_or_saved_token_may_end_in_a_newline(seeded, tmp_path):
    (tmp_path / ".vault-token").write_text(seeded.env["VAULT_TOKEN"] + "\r\n")
    assert seeded.secret(VAULT_TOKEN=seeded.env["VAULT_TOKEN"] + "\n") == AUTHORIZED
    assert seeded.secret(VAULT_TOKEN="", HOME=str(tmp_path)) == AUTHORIZED


def test_the_namespace_goes_with_each_request(seeded, monkeypatch):
    # Community Vault ignores the header, so only the request can show it.

    send, seen = requests.Session.send, []

    def record_namespace(session, request, **options):
        seen.append(request.headers.get("X-Vault-Namespace"))
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", record_namespace)
    assert seeded.secret(VAULT_NAMESPACE="mail") == AUTHORIZED
    assert seen == ["mail"] * 3


def test_each_login_failure_has_its_own_message(seeded, vault):
    assert "invalid or has expired" in seeded.refusal(VAULT_TOKEN="hvs.CANARY")
    assert "Set VAULT_CACERT" in seeded.refusal(VAULT_CACERT="")
    with vault.sealed():
        assert "It is sealed" in seeded.refusal()
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        address = f"https://127.0.0.1:{closed_port.getsockname()[1]}"
        assert "does not answer" in seeded.refusal(Unreachable, VAULT_ADDR=address)


@pytest.mark.parametrize(("mount", "words"), [("nowhere", "vault.mount"), ("sys", "not a key/value mount")])
def test_a_wrong_mount_is_reported(seeded, mount, words):
    seeded.mount = mount
    assert words in seeded.refusal()
