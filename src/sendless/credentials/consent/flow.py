"""Google's installed-app flow: a loopback redirect, a state, and PKCE."""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from google_auth_oauthlib.flow import Flow
from oauthlib.oauth2 import OAuth2Error

from sendless.credentials.consent import google, redirect
from sendless.credentials.consent.google import Grant, Rejected
from sendless.credentials.vault.entries import Client
from sendless.errors import SendlessError

FIXED_PORT = 8765


@dataclass(frozen=True)
class Person:
    """How to reach whoever gives the consent."""

    say: redirect.Say
    browser: bool = True  # or they open the link elsewhere, and paste where it leads
    port: int | None = None


@dataclass(frozen=True)
class Consent:
    grant: Grant
    refresh_token: str | None = field(repr=False)


def ask(
    person: Person, client: Client, account: str, scopes: Sequence[str], place: object, lasting: bool = True
) -> Consent:
    """Ask for exactly these scopes. What comes back is not yet checked: it may be anybody's, for anything."""
    state = secrets.token_urlsafe(32)
    port = person.port or (0 if person.browser and not client.web else FIXED_PORT)
    with ExitStack() as stack:
        listener = stack.enter_context(redirect.listening(port, state)) if person.browser else None
        flow = _flow(client, scopes, redirect.redirect_uri(listener.port if listener else port))
        url, _ = flow.authorization_url(
            state=state,
            login_hint=account,
            prompt="consent",  # without it, a second consent brings no refresh token
            access_type="offline" if lasting else "online",
            include_granted_scopes="false",  # or the read lane would get the draft lane's power to send
        )
        if client.web:
            person.say(f"This is a web client. Google's console must list its redirect: {flow.redirect_uri}")
        person.say(f"{place}: sign in as {account}, and allow everything that is listed:\n\n{url}\n")
        if listener:
            person.say("Waiting for the browser. If it is on another machine, start again with --no-browser.")
            redirect.open_browser(url)
            answer = listener.wait(place)
        else:
            person.say("The browser ends on a page that fails to load. Paste that page's address here.")
            answer = redirect.pasted(state, person.say)
    if "error" in answer:
        raise Rejected(place, answer["error"])
    return _exchange(flow, answer["code"], place)


def check_account(found: str, account: str, place: object) -> None:
    if found.lower() != account.lower():
        raise refusal(
            place,
            f"The grant is for {found}, not {account}.",
            f"Sign in as {account}. If that is an alias, put the account's own address in the site file.",
        )


def refusal(place: object, cause: str, next_step: str) -> SendlessError:
    kept = "It is not stored, and not revoked, since that would end the account's other tokens too."
    return SendlessError(place, f"{cause} {kept}", next_step)


def _flow(client: Client, scopes: Sequence[str], redirect_uri: str) -> Flow:
    settings = {
        "client_id": client.id,
        "client_secret": client.secret,
        "auth_uri": google.AUTH_URL,
        "token_uri": google.TOKEN_URL,
    }
    return Flow.from_client_config(
        {"installed": settings}, list(scopes), redirect_uri=redirect_uri, autogenerate_code_verifier=True
    )


def _exchange(flow: Flow, code: str, place: object) -> Consent:
    # The library would raise on any difference in scopes. Our callers name the difference.
    flow.oauth2session.scope = None
    flow.oauth2session.register_compliance_hook("access_token_response", google.in_service)
    try:
        with google.reaching(place), flow.oauth2session:
            answer = flow.fetch_token(code=code, timeout=google.TIMEOUT_SECONDS)
    except OAuth2Error as error:
        raise Rejected(place, error.error) from None
    return Consent(Grant.of(answer), answer.get("refresh_token"))
