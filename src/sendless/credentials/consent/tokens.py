"""Get a lane's refresh token. It is stored only after Google has confirmed its account and scopes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from sendless.credentials.consent import flow, google, redirect
from sendless.credentials.consent.clients import stored_client
from sendless.credentials.operator import user_at_hostname
from sendless.credentials.vault.consistency import attempts
from sendless.credentials.vault.entries import FORMAT, parse_token
from sendless.credentials.vault.lock import Locked, lock_mailboxes
from sendless.credentials.vault.secrets import token_path
from sendless.credentials.vault.session import Sealed
from sendless.credentials.vault.store import Conflict, Store
from sendless.errors import BadInput, SendlessError, Unreachable
from sendless.host.common.operations import SCOPES, scope_problem
from sendless.progress import progress
from sendless.site.layout import Lane
from sendless.site.model import Site

T = TypeVar("T")

HOLD_SECONDS = 300.0  # how long a new token waits in memory for Google, Vault or the lock
# What a Vault token must have left: for the quickest consent, and then for storing its result.
CONSENT_SECONDS, STORING_SECONDS, STORING_USES = 30, 15, 10


@dataclass(frozen=True)
class Authorization:
    lane: Lane
    scopes: list[str]
    version: int | None
    expires: datetime | None


def needs_consent(site: Site, store: Store, lane: Lane) -> bool:
    """Whether the lane has no token, or one that is invalid or has the wrong account, client or scopes."""
    client, path = stored_client(site, store, lane), token_path(lane)
    data = store.read_for_update(path).data or {}
    try:
        grant = google.refresh(client, parse_token(data, lane, client, store.place(path)), lane.name)
    except BadInput:
        return True
    except google.GoogleRefusal as error:
        if error.code in ("invalid_grant", "unauthorized_client"):
            return True
        raise
    return scope_problem(lane.kind, grant.scopes) is not None


def authorize_lane(site: Site, store: Store, lane: Lane, source: flow.Browser | str) -> Authorization:
    """Validate and store a token. `source` is an existing token, or the browser for a new consent."""
    # The lock is not held during the consent. Taking it first fails early if this login cannot.
    with lock_mailboxes(store, [lane.mailbox], "authorize"):
        client, current = stored_client(site, store, lane), store.read_for_update(token_path(lane))
    store.require_write_access(current.path)

    if isinstance(source, str):
        token, lifetime, hold = source, None, 0.0
        step = f"Run `sendless authorize {lane.mailbox} {lane.kind}` for a token with exactly those scopes."
    else:
        browser = replace(source, limit=_time_for_consent(store))
        consent = flow.request_consent(browser, client, lane.account, SCOPES[lane.kind], lane.name)
        if not consent.refresh_token:
            raise SendlessError(lane.name, "Google gave no refresh token.", "Run the command again.")
        token, lifetime, hold = consent.refresh_token, consent.expires_in, HOLD_SECONDS
        step = "Run the command again with the link as it is printed, and tick every box."

    grant = _retry(hold, lambda: google.refresh(client, token, lane.name))
    if problem := scope_problem(lane.kind, grant.scopes):
        raise flow.bad_grant(lane.name, problem, step)
    flow.check_account(_retry(hold, lambda: google.account_of(grant, lane.name)), lane.account, lane.name)

    now, lifetime = datetime.now(UTC).replace(microsecond=0), grant.expires_in or lifetime
    expires = now + timedelta(seconds=lifetime) if lifetime else None
    entry = {
        "format": FORMAT,
        "refresh_token": token,
        "account": lane.account,
        "client_id": client.id,
        "lane": lane.kind,
        "scopes": sorted(grant.scopes),
        "created_at": now.isoformat(),
        "created_by": user_at_hostname(),
        "expires_at": expires.isoformat() if expires else None,
    }

    def write() -> int | None:
        with lock_mailboxes(store, [lane.mailbox], "authorize"):
            if stored_client(site, store, lane).id != client.id:
                raise Conflict(
                    lane.name, "Its OAuth client was replaced meanwhile.", "Run the command again."
                )
            return store.replace(current, entry).number

    return Authorization(lane, sorted(grant.scopes), _retry(hold, write), expires)


def _time_for_consent(store: Store) -> float:
    """The seconds that the Vault login leaves for a consent. Any limit is announced before it starts."""
    life = store.extend_login()
    if life is None:
        _warn(
            "This Vault token may not look itself up, so it is not renewed and may end during the consent. "
            "Write its policy again from `sendless vault policy operator`."
        )
        return math.inf
    seconds = life.seconds - STORING_SECONDS
    if seconds >= redirect.WAIT_SECONDS and life.uses >= STORING_USES:
        return seconds
    limit = f"{life.seconds:.0f} s" if life.uses >= STORING_USES else f"{max(life.uses, 0):.0f} uses"
    cause = f"It has {limit} left, and that cannot be extended."
    if store.login.approle:
        # Only a login can tell whether the secret id allows another, and that could be its last.
        _warn(f"Vault token: {cause} After that, VAULT_SECRET_ID must be good for another login.")
        return math.inf
    if seconds < CONSENT_SECONDS or life.uses < STORING_USES:
        step = "Log in to Vault again, with a token that lasts through a consent."
        raise BadInput("Vault token", f"{cause} No consent was asked for.", step)
    _warn(f"Vault token: {cause} Give your consent within {seconds:.0f} s.")
    return seconds


def _retry(seconds: float, step: Callable[[], T]) -> T:
    """Outlast a passing failure, since a new token exists only in this process."""
    causes = set()
    for left in attempts(seconds):
        try:
            return step()
        except (Unreachable, Sealed, Locked) as error:
            failure = error
            if left and error.cause not in causes:
                causes.add(error.cause)
                _warn(f"{error.place}: {error.cause} The new token waits in memory for up to {left:.0f} s.")
    if seconds:
        _warn("The new token is given up. `sendless authorize` asks again if it did not reach Vault.")
    raise failure


def _warn(text: str) -> None:
    progress.print(f"Warning: {text}", style="yellow")
