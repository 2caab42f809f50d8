"""Get a lane's refresh token. It is stored only after Google has confirmed its account and scopes."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sendless.credentials.consent import flow, google
from sendless.credentials.consent.clients import stored_client
from sendless.credentials.vault.entries import FORMAT, parse_token
from sendless.credentials.vault.lock import lock_mailboxes, user_at_hostname
from sendless.credentials.vault.secrets import token_path
from sendless.credentials.vault.store import Conflict, Store
from sendless.errors import BadInput, SendlessError
from sendless.host.common.operations import SCOPES, scope_problem
from sendless.site.layout import Lane
from sendless.site.model import Site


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
    # The lock is not held during the consent. Taking it first fails early if this login cannot write.
    with lock_mailboxes(store, [lane.mailbox], "authorize"):
        client, current = stored_client(site, store, lane), store.read_for_update(token_path(lane))

    if isinstance(source, str):
        token, lifetime = source, None
        step = f"Run `sendless authorize {lane.mailbox} {lane.kind}` for a token with exactly those scopes."
    else:
        consent = flow.request_consent(source, client, lane.account, SCOPES[lane.kind], lane.name)
        if not consent.refresh_token:
            raise SendlessError(lane.name, "Google gave no refresh token.", "Run the command again.")
        token, lifetime = consent.refresh_token, consent.expires_in
        step = "Run the command again with the link as it is printed, and tick every box."

    grant = google.refresh(client, token, lane.name)
    if problem := scope_problem(lane.kind, grant.scopes):
        raise flow.bad_grant(lane.name, problem, step)
    flow.check_account(google.account_of(grant, lane.name), lane.account, lane.name)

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
    with lock_mailboxes(store, [lane.mailbox], "authorize"):
        if stored_client(site, store, lane).id != client.id:
            raise Conflict(lane.name, "Its OAuth client was replaced meanwhile.", "Run the command again.")
        return Authorization(lane, sorted(grant.scopes), store.replace(current, entry).number, expires)
