"""The stand-in follows Google's OAuth documentation on the points that the kit's safety depends on."""

from urllib.parse import urlencode

import pytest
import requests

from sendless.credentials.consent.google import (
    AUTH_URL,
    TOKEN_URL,
    GoogleRefusal,
    account_of,
    refresh,
    revoke,
)
from sendless.credentials.vault.entries import parse_client
from sendless.host.common.operations import COMPOSE, IDENTITY_SCOPES, READONLY
from tests.credentials.controller import ACCOUNT, query_of

pytestmark = pytest.mark.usefixtures("isolated_env")

WEEK = 7 * 86400


def new_client(google, **options):
    return parse_client(google.add_client(**options), "client")


def token_response(google, client, scope, **extra):
    """The token endpoint's answer, after a consent to `scope`."""
    request = {"client_id": client.id, "redirect_uri": "http://127.0.0.1:1/"}
    url = f"{AUTH_URL}?{urlencode(request | extra | {'response_type': 'code', 'scope': scope})}"
    code = {"grant_type": "authorization_code", "code": query_of(google.consent(url, ACCOUNT))["code"]}
    return requests.post(TOKEN_URL, request | code | {"client_secret": client.secret}, timeout=60).json()


def test_a_revocation_ends_every_token_of_the_account_for_every_client_of_the_project(google):
    first, second, other_project = new_client(google), new_client(google), new_client(google, project="other")
    tokens = [google.issue_token(client.id, ACCOUNT, [READONLY]) for client in (first, second, other_project)]
    in_use = refresh(second, tokens[1], "lane")
    revoke(tokens[0], "team")
    assert list(map(google.token_works, tokens)) == [False, False, True]
    with pytest.raises(GoogleRefusal, match="authError"):
        account_of(in_use, "lane")


@pytest.mark.parametrize(("merge", "scopes"), [("true", {READONLY, COMPOSE}), ("false", {READONLY})])
def test_the_projects_earlier_scopes_are_merged_only_when_that_is_asked_for(google, merge, scopes):
    token_response(google, new_client(google), COMPOSE)
    token_response(google, new_client(google, project="other"), "https://mail.google.com/")
    answer = token_response(google, new_client(google), READONLY, include_granted_scopes=merge)
    assert set(answer["scope"].split()) == scopes


@pytest.mark.parametrize(
    ("testing", "scope", "lasts"),
    [(True, READONLY, False), (True, " ".join(IDENTITY_SCOPES), True), (False, READONLY, True)],
)
def test_a_testing_apps_token_lasts_a_week_unless_it_only_names_the_account(google, testing, scope, lasts):
    answer = token_response(google, new_client(google, testing=testing), scope)
    assert ("refresh_token_expires_in" not in answer) == lasts
    google.advance(WEEK - 3600)
    assert google.token_works(answer["refresh_token"])
    google.advance(3601)
    assert google.token_works(answer["refresh_token"]) == lasts
