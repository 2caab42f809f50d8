import io
import json
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import requests

from sendless.credentials.consent import flow, redirect
from sendless.credentials.consent.google import try_token
from sendless.credentials.vault.entries import parse_client
from sendless.credentials.vault.lock import locked
from sendless.host.common.operations import COMPOSE, IDENTITY_SCOPES, MODIFY, READONLY, SCOPES
from tests.credentials.consent.workstation import ACCOUNT, CLIENT, query_of

pytestmark = pytest.mark.slow
DAY = 86400


def scopes_of(desk, lane):
    return try_token(parse_client(desk.client, ""), desk.token(lane), lane).scopes


def revocations(google):
    return [request for request in google.requests() if request["path"] == "/revoke"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as trial:
        return trial.getsockname()[1]


@pytest.mark.parametrize("kv_version", [1, 2])
def test_each_waiting_lane_gets_a_token_of_its_own_bound_to_client_account_and_lane(ready):
    ready.edit('"read", "draft"]', '"read", "draft", "organize", "send"]')
    assert "Next: `sendless apply`" in ready.ok("authorize", "team").stdout
    for lane, scopes in SCOPES.items():
        entry = ready.stored(f"sendless/team/tokens/{lane}")
        assert (entry["client_id"], entry["account"], entry["lane"]) == (ready.client_id, ACCOUNT, lane)
        assert scopes_of(ready, lane) == set(scopes) == set(entry["scopes"])
    assert len({ready.token(lane) for lane in SCOPES}) == 4


def test_each_request_has_its_own_state_and_pkce_challenge_and_a_loopback_redirect(ready):
    ready.ok("authorize", "team")
    first, second = ready.links
    assert first["state"] != second["state"]
    assert first["code_challenge"] != second["code_challenge"]
    assert (first["code_challenge_method"], first["login_hint"]) == ("S256", ACCOUNT)
    assert first["redirect_uri"].startswith("http://127.0.0.1:")


def test_a_code_that_was_issued_for_another_challenge_is_useless(ready):
    ready.answer = lambda url: ready.google.consent(url.replace("challenge=", "challenge=x"), ACCOUNT)
    assert "invalid_grant" in ready.refused(1, "authorize", "team", "read")
    assert ready.token("read") is None


def test_only_lanes_without_a_working_token_are_asked_for_unless_one_is_named(ready):
    ready.ok("authorize", "team", "read")
    first = ready.token("read")
    report = ready.json("authorize", "team")["lanes"]
    assert {name: lane["status"] for name, lane in report.items()} == {
        "team-read": "unchanged",
        "team-draft": "authorized",
    }
    assert "Every lane of team has a working token" in ready.ok("authorize", "team").stdout
    assert (ready.token("read"), len(ready.links)) == (first, 2)

    ready.ok("authorize", "team", "read")
    assert ready.token("read") != first
    assert ready.google.token_works(first)


def test_an_earlier_wider_grant_is_not_merged_in(ready):
    ready.ok("authorize", "team", "draft")
    ready.ok("authorize", "team", "read")
    assert scopes_of(ready, "read") == {READONLY}


def test_a_merged_grant_is_refused_and_the_other_lanes_go_on_working(ready):
    ready.ok("authorize", "team", "draft")
    ready.answer = lambda url: ready.google.consent(url.replace("scopes=false", "scopes=true"), ACCOUNT)
    assert f"includes {COMPOSE}, which the read lane must not" in ready.refused(1, "authorize", "team")
    assert ready.token("read") is None
    assert ready.google.token_works(ready.token("draft"))


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"account": "ceo@example.com"}, f"is for ceo@example.com, not {ACCOUNT}"),
        ({"scopes": [READONLY]}, f"lacks {COMPOSE}"),
        ({"scopes": [READONLY, COMPOSE, MODIFY]}, f"includes {MODIFY}"),
        ({"deny": True}, "Consent was not given"),
    ],
)
def test_a_wrong_grant_is_refused_by_name_and_neither_stored_nor_revoked(ready, answer, words):
    ready.ok("authorize", "team", "draft")
    before = ready.token("draft")
    ready.answer = lambda url: ready.google.consent(url, **{"account": ACCOUNT} | answer)
    assert words in ready.refused(1, "authorize", "team", "draft")
    assert (ready.token("draft"), revocations(ready.google)) == (before, [])


def test_identity_scopes_are_not_a_wider_grant(ready):
    ready.answer = lambda url: ready.google.consent(url, ACCOUNT.upper(), [READONLY, *IDENTITY_SCOPES])
    ready.ok("authorize", "team", "read")
    assert "openid" in scopes_of(ready, "read")


def test_a_testing_apps_token_brings_a_warning_and_waits_again_after_seven_days(desk):
    desk.download(testing=True)
    desk.ok("client", "put", "team", "client.json")
    result = desk.ok("authorize", "team", "--json")
    assert result.stderr.count("OAuth app is in Testing") == 2
    expires = datetime.fromisoformat(json.loads(result.stdout)["lanes"]["team-read"]["expires_at"])
    assert abs(expires - datetime.now(UTC) - timedelta(days=7)) < timedelta(hours=1)

    desk.google.advance(6.9 * DAY)
    assert "has a working token" in desk.ok("authorize", "team").stdout
    desk.google.advance(0.2 * DAY)
    assert not desk.google.token_works(desk.token("read"))
    desk.ok("authorize", "team")
    assert desk.google.token_works(desk.token("read"))


def test_a_published_apps_token_brings_no_warning_and_lasts(ready):
    assert "Warning" not in ready.ok("authorize", "team", "read").output
    ready.google.advance(30 * DAY)
    assert ready.google.token_works(ready.token("read"))


def test_a_revoked_grant_leaves_every_lane_waiting(ready):
    ready.ok("authorize", "team")
    ready.google.revoke(ready.token("read"))
    assert ready.ok("authorize", "team").stdout.count("authorized as") == 2


def test_stray_requests_and_idle_connections_do_not_end_the_wait(ready):
    def answer(url):
        address, turned_away = query_of(url)["redirect_uri"], []
        with socket.create_connection(("127.0.0.1", int(address.split(":")[2].strip("/")))):
            for stray in ("favicon.ico", "?state=forged&code=theirs", "?state=%C3%A9&error=access_denied"):
                turned_away.append(requests.get(address + stray, timeout=60).status_code)
        assert turned_away == [400] * 3
        return ready.google.consent(url, ACCOUNT)

    ready.answer = answer
    ready.ok("authorize", "team", "read")
    assert ready.google.token_works(ready.token("read"))


def test_a_browser_that_never_answers_is_given_up_on(ready, monkeypatch):
    monkeypatch.setattr(redirect, "WAIT_SECONDS", 0)
    monkeypatch.setattr(redirect, "open_browser", lambda url: None)
    assert "--no-browser" in ready.refused(3, "authorize", "team")


class Paste(io.BytesIO):
    """A stdin that answers the newest link, when it is read."""

    def __init__(self, desk, monkeypatch, form):
        self.desk, self.form, self.said = desk, form, []
        monkeypatch.setattr("sendless.cli.authorize.progress.print", self.said.append)

    def readline(self, size):
        link = next(word for word in reversed(" ".join(self.said).split()) if word.startswith("https://acc"))
        return self.form.format(self.desk.answer(link)).encode()


@pytest.mark.parametrize("form", ["{}\n", " '{}' \r\n", "\ufeff<{}#>"])
def test_without_a_browser_each_redirect_is_pasted(ready, monkeypatch, form):
    ready.ok("authorize", "team", "--no-browser", input=Paste(ready, monkeypatch, form))
    assert (scopes_of(ready, "read"), scopes_of(ready, "draft")) == ({READONLY}, {READONLY, COMPOSE})
    assert ready.links == []


@pytest.mark.parametrize(
    ("pasted", "words"),
    [("", "ended before"), ("4/0code\n", "not the address"), ("/?state=old&code=4/0\n", "not the address")],
)
def test_a_wrong_paste_is_named(ready, pasted, words):
    assert words in ready.refused(2, "authorize", "team", "--no-browser", input=pasted)


def test_a_web_client_gets_a_fixed_port_and_its_redirect_is_printed(desk, monkeypatch):
    monkeypatch.setattr(flow, "FIXED_PORT", free_port())
    address = f"http://127.0.0.1:{flow.FIXED_PORT}/"
    desk.download(kind="web", redirect_uris=[address])
    assert "http://127.0.0.1:8765/" in desk.ok("client", "put", "team", "client.json").stderr
    assert f"must list its redirect: {address}" in desk.ok("authorize", "team").stderr
    assert [link["redirect_uri"] for link in desk.links] == [address] * 2
    assert scopes_of(desk, "draft") == {READONLY, COMPOSE}


def test_a_port_that_is_taken_is_named(ready):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in ready.refused(2, "authorize", "team", "--port", taken.getsockname()[1])


def test_a_clients_own_endpoints_are_not_trusted_with_its_secret(desk):
    desk.client["installed"] |= {"token_uri": "https://evil.example/t", "auth_uri": "https://evil.example/a"}
    desk.ok("client", "put", "team", "-", input=json.dumps(desk.client))
    assert "evil" not in desk.ok("authorize", "team", "read").output
    assert scopes_of(desk, "read") == {READONLY}


@pytest.mark.parametrize("fault", ["cut_before", "500_before", "429"])
def test_an_outage_at_google_is_incomplete_and_the_next_run_finishes(ready, fault):
    ready.google.fault("POST", "/token", fault)
    assert "does not answer" in ready.refused(3, "authorize", "team")
    assert ready.ok("authorize", "team").stdout.count("authorized as") == 2


def test_a_disabled_secret_is_named_before_anyone_is_asked(ready):
    ready.ok("authorize", "team", "read")
    ready.google.disable_secret(ready.client_id, ready.client["installed"]["client_secret"])
    assert "sendless client put" in ready.refused(1, "authorize", "team")
    assert len(ready.links) == 1


def test_nobody_is_asked_while_another_operator_holds_the_mailbox(ready):
    with locked(ready.store, ["team"], "rotate token"):
        assert "rotate token" in ready.refused(1, "authorize", "team")
    assert ready.links == []


@pytest.mark.parametrize("path", [CLIENT, "sendless/team/tokens/read"])
def test_what_another_operator_stores_during_the_consent_is_kept(ready, path):
    theirs = ready.google.add_client() if path == CLIENT else {"refresh_token": "theirs"}

    def answer(url):
        ready.store.replace(ready.store.current(path), theirs)
        return ready.google.consent(url, ACCOUNT)

    ready.answer = answer
    assert "meanwhile" in ready.refused(1, "authorize", "team", "read")
    assert (ready.stored(path), ready.token("read")) == (theirs, theirs.get("refresh_token"))


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["taem"], 'Did you mean "team"?'),
        (["team", "drafts"], 'Did you mean "draft"?'),
        (["team", "send"], "mailboxes.team.lanes"),
        (["team"], "Run `sendless client put team FILE`"),
    ],
)
def test_what_is_missing_is_named(desk, args, words):
    assert words in desk.refused(2, "authorize", *args)


def export(desk, scopes, account=ACCOUNT, client_id=None, encoding="utf-8"):
    """The file claims what the lane wants. Only Google knows better."""
    token = desk.google.issue_token(client_id or desk.client_id, account, [*scopes, *IDENTITY_SCOPES])
    claims = {"email": ACCOUNT, "client": "default", "scopes": [READONLY], "refresh_token": token}
    Path("token.json").write_text(json.dumps(claims, indent=2), encoding, newline="\r\n")
    return token


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_exported_token_is_taken_with_no_browser(ready, encoding):
    token = export(ready, [READONLY], encoding=encoding)
    assert "Delete both" in ready.ok("authorize", "team", "read", "--from-file", "token.json").stderr
    assert (ready.token("read"), ready.links) == (token, [])


def test_an_exported_token_goes_through_the_same_checks(ready):
    other = ready.google.add_client()["installed"]["client_id"]
    cases = {
        f"includes {MODIFY}": {"scopes": [READONLY, MODIFY]},
        "is for ceo@example.com": {"scopes": [READONLY], "account": "ceo@example.com"},
        "belongs to another OAuth client": {"scopes": [READONLY], "client_id": other},
    }
    for words, case in cases.items():
        token = export(ready, **case)
        assert words in ready.refused(1, "authorize", "team", "read", "--from-file", "token.json")
        assert (ready.token("read"), ready.google.token_works(token)) == (None, True)


def test_an_exported_token_serves_one_lane(ready):
    token = export(ready, [READONLY, COMPOSE])
    assert "Name it after the mailbox" in ready.refused(2, "authorize", "team", "--from-file", "token.json")
    ready.ok("authorize", "team", "read")
    ready.ok("authorize", "team", "--from-file", "token.json")
    assert ready.token("draft") == token


def test_a_file_that_is_no_export_is_named(ready):
    assert "gog auth tokens export" in ready.refused(2, "authorize", "team", "--from-file", "client.json")
