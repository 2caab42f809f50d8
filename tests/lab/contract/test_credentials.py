"""Enrolment, the keyring, and tokens that stop working."""

import base64
import json

import pytest

from sendless.host.common.operations import SCOPES
from tests.lab.contract.driver import ACCOUNT, DRAFT

pytestmark = pytest.mark.slow

LABELS = ("read", "gmail", "labels", "list")


def test_enrolment_is_offline_and_leaves_no_secret_in_the_clear(gog):
    token = gog.enrol("read")
    assert gog.google.requests() == []
    keys = ("client/team/client-secret", f"token:team:{ACCOUNT}")
    entries = {
        f"_gogcli_key_v1_{base64.urlsafe_b64encode(key.encode()).decode().rstrip('=')}" for key in keys
    }
    files = [path for path in gog.home.rglob("*") if path.is_file()]
    assert {path.name for path in files} == {"credentials-team.json", ".lock", *entries}
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    for secret in (token, gog.client["installed"]["client_secret"]):
        assert not any(secret.encode() in path.read_bytes() for path in files)


def test_client_json_must_have_an_installed_or_web_key(gog):
    assert gog.load_client({"web": gog.client["installed"]}).json["client_secret_in_keyring"] is True
    assert gog.load_client(gog.client["installed"]).failed(1, "expected installed/web")


def test_a_missing_client_and_a_missing_token_have_their_own_exit_codes(gog):
    assert gog(*LABELS).failed(10, "OAuth client credentials missing")
    gog.load_client()
    assert gog(*LABELS).failed(4, f"No auth for gmail {ACCOUNT}")
    assert gog.load_token("").failed(2, "missing refresh_token")


def test_the_first_call_records_the_true_scopes_and_keeps_its_access_token(gog):
    gog.enrol("draft")
    [before] = gog("enrol", "auth", "list").json["accounts"]
    assert (before["email"], before["client"], before.get("scopes")) == (ACCOUNT, "team", None)
    assert gog(*LABELS).code == gog(*LABELS).code == 0
    [after] = gog("enrol", "auth", "list").json["accounts"]
    assert sorted(after["scopes"]) == sorted(SCOPES["draft"])
    assert gog.statuses("POST", "/token") == [200]


@pytest.mark.parametrize(
    ("passphrase", "text"), [("wrong", "integrity check failed"), (None, "no TTY available")]
)
def test_the_keyring_opens_only_with_its_passphrase(gog, passphrase, text):
    gog.enrol("read")
    assert gog(*LABELS, GOG_KEYRING_PASSWORD=passphrase).failed(1, text)
    [listed] = gog("enrol", "auth", "list", GOG_KEYRING_PASSWORD=passphrase).json["accounts"]
    assert text in listed["error"]


def test_a_stock_build_gives_the_token_to_whoever_has_the_passphrase(gog):
    token, out = gog.enrol("draft"), gog.folder / "token.json"
    assert gog("stock", "auth", "tokens", "export", ACCOUNT, f"--out={out}").code == 0
    assert json.loads(out.read_text())["refresh_token"] == token


def test_a_revoked_grant_exits_1_and_auth_list_still_exits_0(gog):
    gog.google.revoke(gog.enrol("read"))
    assert gog(*LABELS).failed(1, "invalid_grant")
    [listed] = gog("enrol", "auth", "list", "--check").json["accounts"]
    assert listed["valid"] is False
    assert "invalid_grant" in listed["error"]


def test_a_grant_revoked_under_a_live_access_token_exits_4_with_no_refresh(gog):
    token = gog.enrol("read")
    assert gog(*LABELS).code == 0
    gog.google.revoke(token)
    assert gog(*LABELS).failed(4, "Google API error (401 authError)")
    assert gog.statuses("POST", "/token") == [200]


def test_a_disabled_client_secret_exits_1(gog):
    gog.enrol("read")
    gog.google.disable_secret(gog.client_id, gog.client["installed"]["client_secret"])
    assert gog(*LABELS).failed(1, "invalid_client")


def test_a_missing_scope_exits_6_after_one_fresh_token(gog):
    gog.enrol("read")
    assert gog("draft", *DRAFT).failed(6, "Google API error (403 insufficientPermissions)")
    assert gog.statuses("POST", "/drafts") == [403, 403]
    assert gog.statuses("POST", "/token") == [200, 200]


def test_a_token_is_not_checked_against_the_account_it_is_stored_for(gog):
    gog.load_client()
    gog.load_token(gog.google.issue_token(gog.client_id, "other@example.com", SCOPES["read"]))
    [alias] = gog("read", "gmail", "settings", "sendas", "list").json["sendAs"]
    assert alias["sendAsEmail"] == "other@example.com"


def test_no_request_is_sent_to_an_untrusted_server(gog):
    gog.enrol("read")
    assert gog(*LABELS, SSL_CERT_FILE=None).failed(1, "certificate signed by unknown authority")
    assert gog.google.requests() == []
