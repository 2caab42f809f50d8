"""Getting a lane its refresh token. It is stored only after Google has said whose it is, and what for."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sendless.credentials.consent import flow, google
from sendless.credentials.consent.clients import stored_client
from sendless.credentials.vault.entries import FORMAT, check_format, parse_token
from sendless.credentials.vault.lock import locked, operator
from sendless.credentials.vault.secrets import token_path
from sendless.credentials.vault.store import Conflict, Store
from sendless.errors import BadInput, SendlessError
from sendless.host.common.operations import SCOPES, scope_problem
from sendless.site.layout import Lane
from sendless.site.model import Site


@dataclass(frozen=True)
class Authorized:
    lane: Lane
    scopes: list[str]
    version: int | None
    expires: datetime | None


def is_waiting(site: Site, store: Store, lane: Lane) -> bool:
    """Whether the lane has no token, or one that is for something else, or a dead one."""
    client, path = stored_client(site, store, lane), token_path(lane)
    data = store.current(path).data or {}
    check_format(data, store.place(path))
    try:
        grant = google.try_token(client, parse_token(data, lane, client, store.place(path)), lane.name)
    except BadInput:
        return True
    except google.Rejected as error:
        if error.code in ("invalid_grant", "unauthorized_client"):
            return True
        raise
    return scope_problem(lane.kind, grant.scopes) is not None


def authorize_lane(site: Site, store: Store, lane: Lane, source: flow.Person | str) -> Authorized:
    """Check and store a token that a person grants now, or one that exists."""
    # The lock is not held while a person thinks. Taking it first shows that this login may write at all.
    with locked(store, [lane.mailbox], "authorize"):
        client, seen = stored_client(site, store, lane), store.current(token_path(lane))
    check_format(seen.data or {}, store.place(seen.path))

    if isinstance(source, str):
        token, lifetime = source, None
        way_out = (
            f"Run `sendless authorize {lane.mailbox} {lane.kind}` for a token with exactly those scopes."
        )
    else:
        consent = flow.ask(source, client, lane.account, SCOPES[lane.kind], lane.name)
        if not consent.refresh_token:
            raise SendlessError(lane.name, "Google gave no refresh token.", "Run the command again.")
        token, lifetime = consent.refresh_token, consent.grant.expires_in
        way_out = "Run the command again with the link as it is printed, and tick every box."

    grant = google.try_token(client, token, lane.name)
    if problem := scope_problem(lane.kind, grant.scopes):
        raise flow.refusal(lane.name, problem, way_out)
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
        "created_by": operator(),
        "expires_at": expires.isoformat() if expires else None,
    }
    with locked(store, [lane.mailbox], "authorize"):
        if stored_client(site, store, lane).id != client.id:
            raise Conflict(lane.name, "Its OAuth client was replaced meanwhile.", "Run the command again.")
        return Authorized(lane, sorted(grant.scopes), store.replace(seen, entry).number, expires)
