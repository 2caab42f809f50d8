import pytest

from sendless.credentials.consent import google as google_module
from sendless.credentials.consent.google import GoogleRefusal, account_of, refresh, revoke
from sendless.credentials.vault.entries import Client, parse_client
from sendless.errors import SendlessError, Unreachable
from sendless.host.common.operations import SCOPES

pytestmark = pytest.mark.usefixtures("isolated_env")

ACCOUNT = "ops@example.com"


@pytest.fixture
def client(google):
    return parse_client(google.add_client(), "client")


@pytest.fixture
def token(google, client):
    return google.issue_token(client.id, ACCOUNT, SCOPES["read"])


def test_refreshing_a_token_gives_its_scopes_and_account(client, token):
    grant = refresh(client, token, "team-read")
    assert (grant.scopes, grant.expires_in) == (set(SCOPES["read"]), None)
    assert account_of(grant, "team-read") == ACCOUNT


def test_googles_refusals_keep_their_error_codes_and_quote_no_secret(google, client, token):
    other = parse_client(google.add_client(), "client")
    cases = {
        "invalid_client": (Client(client.id, "GOCSPX-wrong"), token),
        "unauthorized_client": (other, token),
        "invalid_grant": (client, token + "0"),
    }
    for code, (tried, value) in cases.items():
        with pytest.raises(GoogleRefusal, match=f"team-read: Google says {code}") as refusal:
            refresh(tried, value, "team-read")
        assert refusal.value.code == code
        assert tried.secret not in str(refusal.value)
        assert value not in str(refusal.value)


@pytest.mark.parametrize("fault", ["cut_before", "500_before", "429"])
def test_an_outage_is_not_a_refusal(google, client, token, fault):
    google.fault("POST", "/token", fault)
    with pytest.raises(Unreachable):
        refresh(client, token, "team-read")


@pytest.mark.parametrize("secret", ["right", "disabled", "unknown"])
def test_revoking_one_token_ends_the_accounts_whole_grant_and_no_other(google, client, token, secret):
    same_account = google.issue_token(client.id, ACCOUNT, SCOPES["draft"])
    other_account = google.issue_token(client.id, "sales@example.com", SCOPES["read"])
    if secret == "disabled":
        google.disable_secret(client.id, client.secret)
    assert revoke(token, "team", None if secret == "unknown" else client) is True
    assert [google.token_works(value) for value in (token, same_account, other_account)] == [
        False,
        False,
        True,
    ]
    assert revoke(token, "team") is False


def test_a_revoked_token_is_never_in_a_url(google, client, token, monkeypatch):
    seen, handle = [], google.handle
    monkeypatch.setattr(google, "handle", lambda request: seen.append(request) or handle(request))
    revoke(token, "team", client)
    assert [(request.path, request.query) for request in seen] == [("/revoke", {}), ("/token", {})]


def test_a_revocation_fails_if_the_token_still_works(google, client, token, monkeypatch):
    monkeypatch.setattr(google_module, "REVOCATION_POLL_SECONDS", (0, 0))
    monkeypatch.setattr(google._oauth, "revoke", lambda value: None)
    with pytest.raises(SendlessError, match="still works"):
        revoke(token, "team", client)
