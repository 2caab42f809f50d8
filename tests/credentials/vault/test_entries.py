import json

import pytest

from sendless.credentials.vault.entries import Client, LaneSecret, parse_client, parse_token, parse_value
from sendless.credentials.vault.session import log_in
from sendless.errors import BadInput
from sendless.site.layout import Lane

FLAT = {"client_id": "1.apps.example.com", "client_secret": "CANARY"}
CLIENT = Client(*FLAT.values())
DOWNLOAD = {"installed": FLAT | {"redirect_uris": ["http://localhost"]}}
SERVICE_ACCOUNT = {"type": "service_account", "client_id": "1", "private_key": "CANARY"}
LANE = Lane("team", "draft", "ops@example.com")


def refusal(parse, *arguments):
    with pytest.raises(BadInput) as caught:
        parse(*arguments)
    assert "CANARY" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "stored",
    [
        DOWNLOAD,
        {"web": FLAT},
        FLAT,
        {"json": json.dumps(DOWNLOAD) + "\n"},
        {"json": DOWNLOAD},
        {"installed": json.dumps(FLAT)},
        {"client.json": "\ufeff" + json.dumps({"web": FLAT}, indent=2).replace("\n", "\r\n"), "note": "ours"},
        FLAT | {"client_secret": "CANARY\r\n"},
    ],
)
def test_a_client_is_read_however_it_was_stored(stored):
    assert parse_client(stored, "here") == CLIENT


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        (SERVICE_ACCOUNT, "service-account key"),
        ({"json": json.dumps(SERVICE_ACCOUNT)}, "service-account key"),
        ({"json": json.dumps(DOWNLOAD)[:-3]}, "broken JSON"),
        ({"json": "[" * 5000}, "broken JSON"),
        ({}, "no OAuth client"),
        ({"installed": {"client_id": "1"}}, '"client_secret" is missing'),
        (FLAT | {"client_secret": "CANARY\nCANARY"}, "not one that Google would issue"),
        ({"installed": FLAT, "web": FLAT | {"client_id": "2"}}, "more than one"),
    ],
)
def test_an_entry_that_is_not_one_oauth_client_is_refused(stored, words):
    assert words in refusal(parse_client, stored, "here")


def test_a_token_bound_to_this_lane_is_accepted():
    bound = {"account": "Ops@Example.com", "client_id": CLIENT.id, "lane": "draft", "format": "1"}
    assert parse_token(bound | {"refresh_token": "1//token\n"}, LANE, CLIENT, "here") == "1//token"


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ({"account": "billing@example.com"}, "another account than ops@example.com"),
        ({"client_id": "2.apps.example.com"}, "another client than"),
        ({"lane": "send"}, "another lane than draft"),
        ({"format": 2}, "Upgrade sendless"),
        ({"refresh_token": ""}, '"refresh_token" is missing'),
    ],
)
def test_a_token_granted_for_something_else_is_refused(stored, words):
    assert words in refusal(parse_token, {"refresh_token": "CANARY"} | stored, LANE, CLIENT, "here")


def test_an_agents_key_is_one_line():
    assert parse_value({"value": "sk-1 $x\r\n"}, "here") == "sk-1 $x"
    assert "line break" in refusal(parse_value, {"value": "CANARY\nNODE_OPTIONS=x"}, "here")
    assert '"value" is missing' in refusal(parse_value, {"key": "CANARY"}, "here")


def test_secrets_stay_out_of_reprs():
    assert "CANARY" not in repr([CLIENT, LaneSecret("id", "CANARY", "CANARY")])


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"VAULT_ADDR": ""}, "VAULT_ADDR: This is not set"),
        ({"VAULT_ADDR": "vault.example.com:8200"}, "not a plain https:// URL"),
        ({"VAULT_ADDR": "https://ops:CANARY@127.0.0.1"}, "not a plain https:// URL"),
        ({"VAULT_ADDR": "https://127.0.0.1:port"}, "not a plain https:// URL"),
        ({"VAULT_ADDR": "http://vault.example.com"}, "unencrypted"),
        ({"VAULT_CACERT": "/nonexistent/ca.pem"}, "VAULT_CACERT: /nonexistent/ca.pem is missing"),
        ({"VAULT_TOKEN": "CANARY\nCANARY"}, "VAULT_TOKEN: This holds a line break"),
        ({}, "vault login"),
    ],
)
def test_wrong_vault_settings_are_refused_before_any_request(tmp_path, env, words):
    assert words in refusal(log_in, {"VAULT_ADDR": "https://127.0.0.1:1", "HOME": str(tmp_path)} | env)
