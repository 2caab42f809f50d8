import io
import json
import socket
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import requests

from sendless.credentials.consent import flow, redirect
from sendless.credentials.consent.google import refresh
from sendless.credentials.vault.entries import parse_client
from sendless.credentials.vault.lock import lock_mailboxes
from sendless.host.common.operations import COMPOSE, IDENTITY_SCOPES, MODIFY, READONLY, SCOPES
from tests.credentials.controller import ACCOUNT, CLIENT_PATH, query_of

DAY = 86400


def scopes_of(controller, lane):
    return refresh(parse_client(controller.client, ""), controller.token(lane), lane).scopes


def revocations(google):
    return [request for request in google.requests() if request["path"] == "/revoke"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("kv_version", [1, 2])
def test_each_waiting_lane_gets_a_token_of_its_own_bound_to_client_account_and_lane(with_client):
    with_client.edit_site('"read", "draft"]', '"read", "draft", "organize", "send"]')
    assert "Next: `sendless apply`" in with_client.succeeds("authorize", "team").stdout
    for lane, scopes in SCOPES.items():
        entry = with_client.stored(f"sendless/team/tokens/{lane}")
        assert (entry["client_id"], entry["account"], entry["lane"]) == (with_client.client_id, ACCOUNT, lane)
        assert scopes_of(with_client, lane) == set(scopes) == set(entry["scopes"])
    assert len({with_client.token(lane) for lane in SCOPES}) == 4


def test_the_client_can_be_given_with_the_consent(controller):
    report = controller.json("authorize", "team", "--client", "client.json")
    assert (report["client"]["client_id"], report["client"]["changed"]) == (controller.client_id, True)
    assert controller.lane_secret(1).refresh_token == controller.token("draft") is not None
    again = controller.json("authorize", "team", "--client", "client.json")
    assert (again["client"]["changed"], len(controller.consent_requests)) == (False, 2)


def test_another_client_is_stored_only_with_agreement_and_names_the_lanes_that_it_leaves(with_client):
    with_client.succeeds("authorize", "team")
    before = with_client.stored(CLIENT_PATH)
    with_client.download_client()
    assert "--yes" in with_client.fails(2, "authorize", "team", "--client", "client.json")
    assert with_client.stored(CLIENT_PATH) == before
    done = with_client.succeeds("authorize", "team", "read", "--client", "client.json", "--yes")
    assert "still need consent: team-draft" in done.stderr
    assert with_client.lane_secret().client_id == with_client.client_id


def test_a_client_goes_to_the_path_of_the_lanes_that_are_named(controller):
    controller.edit_site("lanes =", 'clients.draft = "own/client"\nlanes =')
    assert "do not share one client" in controller.fails(2, "authorize", "team", "--client", "client.json")
    controller.succeeds("authorize", "team", "draft", "--client", "client.json")
    assert (controller.stored(CLIENT_PATH), bool(controller.stored("own/client"))) == (None, True)


def test_each_request_has_its_own_state_and_pkce_challenge_and_a_loopback_redirect(with_client):
    with_client.succeeds("authorize", "team")
    first, second = with_client.consent_requests
    assert first["state"] != second["state"]
    assert first["code_challenge"] != second["code_challenge"]
    assert (first["code_challenge_method"], first["login_hint"]) == ("S256", ACCOUNT)
    assert first["redirect_uri"].startswith("http://127.0.0.1:")


def test_a_code_for_another_pkce_challenge_is_refused(with_client):
    with_client.consent = lambda url: with_client.google.consent(
        url.replace("challenge=", "challenge=x"), ACCOUNT
    )
    assert "invalid_grant" in with_client.fails(1, "authorize", "team", "read")
    assert with_client.token("read") is None


def test_only_lanes_without_a_working_token_are_asked_for_unless_one_is_named(with_client):
    with_client.succeeds("authorize", "team", "read")
    first = with_client.token("read")
    report = with_client.json("authorize", "team")["lanes"]
    assert {name: lane["status"] for name, lane in report.items()} == {
        "team-read": "unchanged",
        "team-draft": "authorized",
    }
    assert "Every lane of team has a working token" in with_client.succeeds("authorize", "team").stdout
    assert (with_client.token("read"), len(with_client.consent_requests)) == (first, 2)

    with_client.succeeds("authorize", "team", "read")
    assert with_client.token("read") != first
    assert with_client.google.token_works(first)


def test_an_earlier_wider_grant_is_not_merged_in(with_client):
    with_client.succeeds("authorize", "team", "draft")
    with_client.succeeds("authorize", "team", "read")
    assert scopes_of(with_client, "read") == {READONLY}


def test_a_merged_grant_is_refused_and_the_other_lanes_go_on_working(with_client):
    with_client.succeeds("authorize", "team", "draft")
    with_client.consent = lambda url: with_client.google.consent(
        url.replace("scopes=false", "scopes=true"), ACCOUNT
    )
    assert f"includes {COMPOSE}, which the read lane must not" in with_client.fails(1, "authorize", "team")
    assert with_client.token("read") is None
    assert with_client.google.token_works(with_client.token("draft"))


@pytest.mark.parametrize(
    ("consent", "words"),
    [
        ({"account": "ceo@example.com"}, f"is for ceo@example.com, not {ACCOUNT}"),
        ({"scopes": [READONLY]}, f"lacks {COMPOSE}"),
        ({"scopes": [READONLY, COMPOSE, MODIFY]}, f"includes {MODIFY}"),
        ({"deny": True}, "Consent was not given"),
    ],
)
def test_a_wrong_grant_is_refused_and_neither_stored_nor_revoked(with_client, consent, words):
    with_client.succeeds("authorize", "team", "draft")
    before = with_client.token("draft")
    with_client.consent = lambda url: with_client.google.consent(url, **{"account": ACCOUNT} | consent)
    assert words in with_client.fails(1, "authorize", "team", "draft")
    assert (with_client.token("draft"), revocations(with_client.google)) == (before, [])


def test_identity_scopes_are_not_a_wider_grant(with_client):
    with_client.consent = lambda url: with_client.google.consent(
        url, ACCOUNT.upper(), [READONLY, *IDENTITY_SCOPES]
    )
    with_client.succeeds("authorize", "team", "read")
    assert "openid" in scopes_of(with_client, "read")


def test_a_testing_apps_token_brings_a_warning_and_waits_again_after_seven_days(controller):
    controller.download_client(testing=True)
    controller.succeeds("client", "put", "team", "client.json")
    result = controller.succeeds("authorize", "team", "--json")
    assert result.stderr.count("OAuth app is in Testing") == 2
    expires = datetime.fromisoformat(json.loads(result.stdout)["lanes"]["team-read"]["expires_at"])
    created = datetime.fromisoformat(controller.stored("sendless/team/tokens/read")["created_at"])
    assert round((expires - created) / timedelta(days=1)) == 7

    controller.google.advance(6.9 * DAY)
    assert "has a working token" in controller.succeeds("authorize", "team").stdout
    controller.google.advance(0.2 * DAY)
    assert not controller.google.token_works(controller.token("read"))
    controller.succeeds("authorize", "team")
    assert controller.google.token_works(controller.token("read"))


def test_a_published_apps_token_brings_no_warning_and_lasts(with_client):
    assert "Warning" not in with_client.succeeds("authorize", "team", "read").output
    with_client.google.advance(30 * DAY)
    assert with_client.google.token_works(with_client.token("read"))


def test_a_revoked_grant_leaves_every_lane_waiting(with_client):
    with_client.succeeds("authorize", "team")
    with_client.google.revoke(with_client.token("read"))
    assert with_client.succeeds("authorize", "team").stdout.count("authorized as") == 2


def test_stray_requests_and_idle_connections_do_not_end_the_wait(with_client):
    def consent(url):
        address, statuses = query_of(url)["redirect_uri"], []
        with socket.create_connection(("127.0.0.1", int(address.split(":")[2].strip("/")))):
            for stray in ("favicon.ico", "?state=forged&code=theirs", "?state=%C3%A9&error=access_denied"):
                statuses.append(requests.get(address + stray, timeout=60).status_code)
        assert statuses == [400] * 3
        return with_client.google.consent(url, ACCOUNT)

    with_client.consent = consent
    with_client.succeeds("authorize", "team", "read")
    assert with_client.google.token_works(with_client.token("read"))


def test_waiting_for_the_browser_times_out(with_client, monkeypatch):
    monkeypatch.setattr(redirect, "WAIT_SECONDS", 0)
    monkeypatch.setattr(redirect, "open_browser", lambda url: None)
    assert "--no-browser" in with_client.fails(3, "authorize", "team")


class PastingStdin(io.BytesIO):
    """Each read returns the redirect for the consent link that was printed last."""

    def __init__(self, controller, monkeypatch, form):
        self.controller, self.form, self.printed = controller, form, []
        monkeypatch.setattr("sendless.cli.authorize.progress.print", self.printed.append)

    def readline(self, size):
        link = next(
            word for word in reversed(" ".join(self.printed).split()) if word.startswith("https://acc")
        )
        return self.form.format(self.controller.consent(link)).encode()


@pytest.mark.parametrize("form", ["{}\n", " '{}' \r\n", "\ufeff<{}#>"])
def test_without_a_browser_each_redirect_is_pasted(with_client, monkeypatch, form):
    with_client.succeeds(
        "authorize", "team", "--no-browser", input=PastingStdin(with_client, monkeypatch, form)
    )
    assert (scopes_of(with_client, "read"), scopes_of(with_client, "draft")) == (
        {READONLY},
        {READONLY, COMPOSE},
    )
    assert with_client.consent_requests == []


@pytest.mark.parametrize(
    ("pasted", "words"),
    [("", "ended before"), ("4/0code\n", "not the address"), ("/?state=old&code=4/0\n", "not the address")],
)
def test_a_wrong_pasted_address_is_refused(with_client, pasted, words):
    assert words in with_client.fails(2, "authorize", "team", "--no-browser", input=pasted)


def test_a_web_client_gets_a_fixed_port_and_its_redirect_is_printed(controller, monkeypatch):
    monkeypatch.setattr(flow, "FIXED_PORT", free_port())
    address = f"http://127.0.0.1:{flow.FIXED_PORT}/"
    controller.download_client(kind="web", redirect_uris=[address])
    assert "http://127.0.0.1:8765/" in controller.succeeds("client", "put", "team", "client.json").stderr
    assert f"must list its redirect: {address}" in controller.succeeds("authorize", "team").stderr
    assert [link["redirect_uri"] for link in controller.consent_requests] == [address] * 2
    assert scopes_of(controller, "draft") == {READONLY, COMPOSE}


def test_a_port_in_use_is_reported(with_client):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in with_client.fails(2, "authorize", "team", "--port", taken.getsockname()[1])


def test_a_clients_own_endpoints_are_not_trusted_with_its_secret(controller):
    controller.client["installed"] |= {
        "token_uri": "https://evil.example/t",
        "auth_uri": "https://evil.example/a",
    }
    controller.succeeds("client", "put", "team", "-", input=json.dumps(controller.client))
    assert "evil" not in controller.succeeds("authorize", "team", "read").output
    assert scopes_of(controller, "read") == {READONLY}


@pytest.mark.parametrize("fault", ["cut_before", "500_before", "429"])
def test_an_outage_at_google_is_incomplete_and_the_next_run_finishes(with_client, fault):
    with_client.google.fault("POST", "/token", fault)
    assert "does not answer" in with_client.fails(3, "authorize", "team")
    assert with_client.succeeds("authorize", "team").stdout.count("authorized as") == 2


def test_a_disabled_client_secret_is_reported_before_consent_is_requested(with_client):
    with_client.succeeds("authorize", "team", "read")
    with_client.google.disable_secret(with_client.client_id, with_client.client["installed"]["client_secret"])
    assert "sendless client put" in with_client.fails(1, "authorize", "team")
    assert len(with_client.consent_requests) == 1


def test_no_consent_is_requested_while_the_mailbox_is_locked(with_client):
    with lock_mailboxes(with_client.store, ["team"], "rotate token"):
        assert "rotate token" in with_client.fails(1, "authorize", "team")
    assert with_client.consent_requests == []


@pytest.mark.parametrize("path", [CLIENT_PATH, "sendless/team/tokens/read"])
def test_a_concurrent_write_during_the_consent_is_not_overwritten(with_client, path):
    concurrent = with_client.google.add_client() if path == CLIENT_PATH else {"refresh_token": "theirs"}

    def consent(url):
        with_client.store.replace(with_client.store.current(path), concurrent)
        return with_client.google.consent(url, ACCOUNT)

    with_client.consent = consent
    assert "meanwhile" in with_client.fails(1, "authorize", "team", "read")
    assert (with_client.stored(path), with_client.token("read")) == (
        concurrent,
        concurrent.get("refresh_token"),
    )


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["taem"], 'Did you mean "team"?'),
        (["team", "drafts"], 'Did you mean "draft"?'),
        (["team", "send"], "mailboxes.team.lanes"),
        (["team"], "Run `sendless client put team FILE`"),
    ],
)
def test_an_unknown_mailbox_or_lane_or_a_missing_client_is_reported(controller, args, words):
    assert words in controller.fails(2, "authorize", *args)


def export_token(controller, scopes, account=ACCOUNT, client_id=None, encoding="utf-8"):
    """The file always claims the read lane's account and scopes, whatever the token was issued for."""
    token = controller.google.issue_token(
        client_id or controller.client_id, account, [*scopes, *IDENTITY_SCOPES]
    )
    claims = {"email": ACCOUNT, "client": "default", "scopes": [READONLY], "refresh_token": token}
    Path("token.json").write_text(json.dumps(claims, indent=2), encoding, newline="\r\n")
    return token


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_exported_token_is_taken_with_no_browser(with_client, encoding):
    token = export_token(with_client, [READONLY], encoding=encoding)
    assert (
        "Delete both" in with_client.succeeds("authorize", "team", "read", "--from-file", "token.json").stderr
    )
    assert (with_client.token("read"), with_client.consent_requests) == (token, [])


def test_an_exported_token_goes_through_the_same_checks(with_client):
    other = with_client.google.add_client()["installed"]["client_id"]
    cases = {
        f"includes {MODIFY}": {"scopes": [READONLY, MODIFY]},
        "is for ceo@example.com": {"scopes": [READONLY], "account": "ceo@example.com"},
        "belongs to another OAuth client": {"scopes": [READONLY], "client_id": other},
    }
    for words, case in cases.items():
        token = export_token(with_client, **case)
        assert words in with_client.fails(1, "authorize", "team", "read", "--from-file", "token.json")
        assert (with_client.token("read"), with_client.google.token_works(token)) == (None, True)


def test_an_exported_token_serves_one_lane(with_client):
    token = export_token(with_client, [READONLY, COMPOSE])
    assert "Name it after the mailbox" in with_client.fails(
        2, "authorize", "team", "--from-file", "token.json"
    )
    with_client.succeeds("authorize", "team", "read")
    with_client.succeeds("authorize", "team", "--from-file", "token.json")
    assert with_client.token("draft") == token


def test_a_file_that_is_not_an_exported_token_is_refused(with_client):
    assert "gog auth tokens export" in with_client.fails(2, "authorize", "team", "--from-file", "client.json")
