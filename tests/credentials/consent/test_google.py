import pytest

from sendless.credentials.consent import google as calls
from sendless.credentials.consent.google import Rejected, account_of, revoke, try_token
from sendless.credentials.vault.entries import Client, parse_client
from sendless.errors import SendlessError, Unreachable
from sendless.host.common.operations import SCOPES

ACCOUNT = "ops@example.com"


@pytest.fixture
def client(google):
    return parse_client(google.add_client(), "client")


@pytest.fixture
def token(google, client):
    return google.issue_token(client.id, ACCOUNT, SCOPES["read"])


def test_trying_a_token_gives_its_scopes_and_account(client, token):
    grant = try_token(client, token, "team-read")
    assert (grant.scopes, grant.expires_in) == (set(SCOPES["read"]), None)
    assert account_of(grant, "team-read") == ACCOUNT


def test_googles_refusals_keep_their_names_and_quote_no_secret(google, client, token):
    other = parse_client(google.add_client(), "client")
    cases = {
        "invalid_client": (Client(client.id, "GOCSPX-wrong"), token),
        "unauthorized_client": (other, token),
        "invalid_grant": (client, token + "0"),
    }
    for code, (tried, value) in cases.items():
        with pytest.raises(Rejected, match=f"team-read: Google says {code}") as refusal:
            try_token(tried, value, "team-read")
        assert refusal.value.code == code
        assert tried.secret not in str(refusal.value)
        assert value not in str(refusal.value)


@pytest.mark.parametrize("fault", ["cut_before", "500_before", "429"])
def test_an_outage_is_not_a_refusal(google, client, token, fault):
    google.fault("POST", "/token", fault)
    with pytest.raises(Unreachable):
        try_token(client, token, "team-read")


@pytest.mark.parametrize("secret", ["right", "disabled", "unknown"])
def test_revoking_one_token_ends_the_accounts_whole_grant_and_no_other(google, client, token, secret):
    sibling = google.issue_token(client.id, ACCOUNT, SCOPES["draft"])
    stranger = google.issue_token(client.id, "sales@example.com", SCOPES["read"])
    if secret == "disabled":
        google.disable_secret(client.id, client.secret)
    assert revoke(token, "team", None if secret == "unknown" else client) is True
    assert [google.token_works(value) for value in (token, sibling, stranger)] == [False, False, True]
    assert revoke(token, "team") is False


def test_a_revoked_token_is_never_in_a_url(google, client, token, monkeypatch):
    seen, handle = [], google.handle
    monkeypatch.setattr(google, "handle", lambda request: seen.append(request) or handle(request))
    revoke(token, "team", client)
    assert [(request.path, request.query) for request in seen] == [("/revoke", {}), ("/token", {})]


def test_a_revocation_that_does_not_take_is_a_failure(google, client, token, monkeypatch):
    monkeypatch.setattr(calls, "CONFIRM_PAUSES", (0, 0))
    monkeypatch.setattr(google._oauth, "revoke", lambda value: None)
    with pytest.raises(SendlessError, match="still works"):
        revoke(token, "team", client)
