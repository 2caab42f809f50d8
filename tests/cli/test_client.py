"""`sendless client put`."""

import json
from pathlib import Path

import pytest

from sendless.errors import BadInput
from tests.credentials.controller import CLIENT_PATH, PUT_CLIENT

ID = "1-a.apps.googleusercontent.com"


def test_a_stored_client_leaves_the_lanes_waiting(controller):
    assert "Next: `sendless authorize team`" in controller.succeeds(*PUT_CLIENT).stdout
    secret = controller.lane_secret()
    assert (secret.client_id, secret.waiting) == (controller.client_id, True)
    assert secret.client_secret == controller.client["installed"]["client_secret"]


def test_a_client_saved_on_windows_is_the_same_client(with_client):
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be"):
        Path("client.json").write_text(
            json.dumps(with_client.client, indent=4) + "\n", encoding, newline="\r\n"
        )
        report = with_client.json(*PUT_CLIENT)
        assert (report["changed"], report["version"]) == (False, 1)


def test_a_file_that_is_not_a_usable_client_is_refused_and_the_stored_one_stays(with_client):
    whole = {"client_id": ID, "client_secret": "CANARY"}
    files = {
        "not JSON: Expecting value: line 1": "",
        "not JSON: Unterminated string": json.dumps({"installed": whole})[:-5],
        "not a JSON object": [whole],
        "service-account key": {"type": "service_account", "client_id": "1", "private_key": "CANARY"},
        "only at the moment it is made": {"installed": {"client_id": ID}},
        'no "installed" or "web"': whole,
        "a token, not an OAuth client": whole | {"refresh_token": "CANARY"},
        "not a client as Google issues one": {"web": whole | {"client_id": "YOUR_CLIENT_ID"}},
        "more than one": {"installed": whole, "web": whole | {"client_secret": "CANARY-2"}},
        "no OAuth client": {"name": "package.json"},
        "limit of 64 KiB": " " * 70_000,
    }
    for words, content in files.items():
        Path("client.json").write_text(content if isinstance(content, str) else json.dumps(content))
        assert words in with_client.fails(2, *PUT_CLIENT)
    assert "No such file" in with_client.fails(2, "client", "put", "team", "absent.json")
    assert with_client.store.current(CLIENT_PATH).number == 1


def test_a_new_secret_for_the_same_client_needs_no_consent(with_client):
    with_client.succeeds("authorize", "team")
    Path("client.json").write_text(json.dumps(with_client.google.add_secret(with_client.client_id)))
    assert "Next: `sendless rotate client team`" in with_client.succeeds(*PUT_CLIENT).stdout
    assert not with_client.lane_secret().waiting


def test_a_new_client_id_says_that_it_needs_new_consent_before_it_changes_anything(with_client):
    with_client.succeeds("authorize", "team")
    with_client.download_client()
    assert "nothing was changed" in with_client.fails(2, *PUT_CLIENT)
    assert with_client.store.current(CLIENT_PATH).number == 1

    assert "need new consent: team-read, team-draft" in with_client.succeeds(*PUT_CLIENT, "--yes").stderr
    with pytest.raises(BadInput, match="sendless authorize team read"):
        with_client.lane_secret()
    with_client.succeeds("authorize", "team")
    assert (with_client.lane_secret().client_id, with_client.lane_secret().waiting) == (
        with_client.client_id,
        False,
    )


def test_a_lane_with_a_client_of_its_own_is_stored_and_authorized_separately(with_client):
    assert "no client of its own" in with_client.fails(2, *PUT_CLIENT, "--lane", "draft")
    with_client.edit_site("lanes =", 'clients.draft = "shared/drafting"\nlanes =')
    assert "client put team FILE --lane draft" in with_client.fails(2, "authorize", "team")
    first = with_client.client_id
    with_client.download_client()
    assert with_client.json(*PUT_CLIENT, "--lane", "draft")["waiting"] == ["team-draft"]
    with_client.succeeds("authorize", "team")
    assert [with_client.lane_secret(lane).client_id for lane in (0, 1)] == [first, with_client.client_id]
