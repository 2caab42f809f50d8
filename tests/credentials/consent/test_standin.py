"""The stand-in does what Google's OAuth documentation says, where the kit's safety turns on it."""

from urllib.parse import urlencode

import pytest
import requests

from sendless.credentials.consent.google import AUTH_URL, TOKEN_URL, Rejected, account_of, revoke, try_token
from sendless.credentials.vault.entries import parse_client
from sendless.host.common.operations import COMPOSE, IDENTITY_SCOPES, READONLY
from tests.credentials.consent.workstation import ACCOUNT, query_of

WEEK = 7 * 86400


def new_client(google, **options):
    return parse_client(google.add_client(**options), "client")


def consented(google, client, scope, **extra):
    """The token endpoint's answer, after a consent to `scope`."""
    asked = {"client_id": client.id, "redirect_uri": "http://127.0.0.1:1/"}
    url = f"{AUTH_URL}?{urlencode(asked | extra | {'response_type': 'code', 'scope': scope})}"
    code = {"grant_type": "authorization_code", "code": query_of(google.consent(url, ACCOUNT))["code"]}
    return requests.post(TOKEN_URL, asked | code | {"client_secret": client.secret}, timeout=60).json()


def test_a_revocation_ends_every_token_of_the_account_for_every_client_of_the_project(google):
    first, second, elsewhere = new_client(google), new_client(google), new_client(google, project="other")
    tokens = [google.issue_token(client.id, ACCOUNT, [READONLY]) for client in (first, second, elsewhere)]
    in_use = try_token(second, tokens[1], "lane")
    revoke(tokens[0], "team")
    assert list(map(google.token_works, tokens)) == [False, False, True]
    with pytest.raises(Rejected, match="authError"):
        account_of(in_use, "lane")


@pytest.mark.parametrize(("merge", "scopes"), [("true", {READONLY, COMPOSE}), ("false", {READONLY})])
def test_the_projects_earlier_scopes_are_merged_only_when_that_is_asked_for(google, merge, scopes):
    consented(google, new_client(google), COMPOSE)
    consented(google, new_client(google, project="other"), "https://mail.google.com/")
    answer = consented(google, new_client(google), READONLY, include_granted_scopes=merge)
    assert set(answer["scope"].split()) == scopes


@pytest.mark.parametrize(
    ("testing", "scope", "lasts"),
    [(True, READONLY, False), (True, " ".join(IDENTITY_SCOPES), True), (False, READONLY, True)],
)
def test_a_testing_apps_token_lasts_a_week_unless_it_only_names_the_account(google, testing, scope, lasts):
    answer = consented(google, new_client(google, testing=testing), scope)
    assert ("refresh_token_expires_in" not in answer) == lasts
    google.advance(WEEK - 3600)
    assert google.token_works(answer["refresh_token"])
    google.advance(3601)
    assert google.token_works(answer["refresh_token"]) == lasts
