"""The stand-in's state, the control methods that tests call, fault injection, and the top-level routes."""

import copy
import json
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar
from urllib.parse import parse_qs, parse_qsl, unquote, urlsplit

from werkzeug.datastructures import Headers
from werkzeug.routing import Map, Rule

from sendless.lab import web
from sendless.lab.google import batch, faults, gmail
from sendless.lab.google.faults import Fault
from sendless.lab.google.mailbox import MAX_MESSAGE_BYTES, Mailbox, Message
from sendless.lab.google.oauth import EMAIL, OAuth, Token
from sendless.lab.google.quota import Quota
from sendless.lab.google.wire import (
    JSON_TYPE,
    ApiError,
    ConnectionCut,
    Request,
    Response,
    api_error,
    encode,
    invalid,
    not_found,
    too_large,
)
from sendless.lab.web import Json

_ROUTES = Map(
    [
        Rule("/o/oauth2/auth", methods=["GET"], endpoint="authorize"),
        Rule("/o/oauth2/v2/auth", methods=["GET"], endpoint="authorize"),
        Rule("/token", methods=["POST"], endpoint="token"),
        Rule("/revoke", methods=["POST"], endpoint="revoke"),
        Rule("/tokeninfo", endpoint="tokeninfo"),
        Rule("/oauth2/v3/tokeninfo", endpoint="tokeninfo"),
        Rule("/oauth2/<version>/userinfo", endpoint="userinfo"),
        Rule("/v1/userinfo", endpoint="userinfo"),
        Rule("/gmail/v1/users/<user>/<path:path>", endpoint="gmail"),  # continued in gmail.py
    ]
)
_SECRET_PARAMETERS = ("token", "access_token")

P = ParamSpec("P")
R = TypeVar("R")
CONTROL_METHODS: set[str] = set()


def _control_method(method: Callable[Concatenate["Google", P], R]) -> Callable[Concatenate["Google", P], R]:
    """Runs a method under the lock and exposes it to other processes. It must take and return JSON data."""
    CONTROL_METHODS.add(method.__name__)

    @wraps(method)
    def locked(self: "Google", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self._lock:
            return method(self, *args, **kwargs)

    return locked


class Google:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._faults_cleared = threading.Event()
        self.reset()

    @_control_method
    def reset(self) -> None:
        """Forget every account, client, token, fault and request."""
        self._clock_offset = 0.0
        self._mailboxes: dict[str, Mailbox] = {}
        self._oauth = OAuth(self.now)
        self._quota = Quota(self.now)
        self._log: list[Json] = []
        self.clear_faults()

    @_control_method
    def now(self) -> float:
        return time.time() + self._clock_offset

    @_control_method
    def advance(self, seconds: float) -> None:
        self._clock_offset += seconds

    def mailbox(self, account: str) -> Mailbox:
        """Creates the account if it does not exist."""
        with self._lock:
            if account.lower() not in self._mailboxes:
                self._mailboxes[account.lower()] = Mailbox(account.lower(), self.now)
            return self._mailboxes[account.lower()]

    @_control_method
    def add_client(
        self,
        kind: Literal["installed", "web"] = "installed",
        testing: bool = False,
        redirect_uris: Sequence[str] = (),
        project: str = "sendless-lab",
    ) -> Json:
        """Register an OAuth client. Clients of the same project share a user's grant."""
        return self._oauth.add_client(kind, project, testing, redirect_uris)

    @_control_method
    def add_secret(self, client_id: str) -> Json:
        return self._oauth.clients[client_id].new_secret()

    @_control_method
    def disable_secret(self, client_id: str, secret: str) -> None:
        self._oauth.clients[client_id].secrets.remove(secret)

    @_control_method
    def issue_token(self, client_id: str, account: str, scopes: Sequence[str]) -> str:
        """A refresh token, as if the user had consented."""
        return self._oauth.issue(self._oauth.clients[client_id], self.mailbox(account).account, scopes)

    @_control_method
    def token_works(self, refresh_token: str) -> bool:
        return self._oauth.refresh_token(refresh_token) is not None

    @_control_method
    def revoke(self, token: str) -> None:
        """Revoke the grant, as when the user removes the app from their account."""
        self._oauth.revoke(token)

    @_control_method
    def consent(
        self, auth_url: str, account: str, scopes: Sequence[str] | None = None, deny: bool = False
    ) -> str:
        """Answer the consent screen, granting `scopes` or else those requested. Returns the redirect URL."""
        parameters = dict(parse_qsl(urlsplit(auth_url).query))
        return self._oauth.consent(parameters, self.mailbox(account).account, scopes, deny)

    @_control_method
    def deliver(
        self, account: str, raw: bytes, labels: Sequence[str] = ("INBOX", "UNREAD"), age: float = 0
    ) -> str:
        return self.mailbox(account).deliver(raw, labels, age).id

    @_control_method
    def fill(self, account: str, count: int) -> None:
        """Add `count` old messages to the archive, quickly."""
        self.mailbox(account).fill(count)

    @_control_method
    def expire_history(self, account: str) -> None:
        """From now on, `history.list` answers 404 to any id from before the latest change."""
        self.mailbox(account).history.expire()

    @_control_method
    def set_quota(self, account: str, units: int, status: Literal[403, 429] = 403) -> None:
        """The units that a mailbox has for a minute, and the status of a request that would go over."""
        self._quota.limits[account.lower()] = units, status

    @_control_method
    def mail(self, account: str) -> dict[str, list[Json]]:
        """Oldest first. A draft's `id` is that of the draft, and `messageId` that of its message."""
        drafts, messages = self.mailbox(account).drafts, self.mailbox(account).messages.values()

        def item(message: Message) -> Json:
            fields = {"threadId": message.thread_id, "labelIds": list(message.labels)}
            return {"id": message.id, **fields, "raw": encode(message.raw)}

        return {
            "inbox": [item(message) for message in messages if "INBOX" in message.labels],
            "drafts": [item(draft) | {"id": key, "messageId": draft.id} for key, draft in drafts.items()],
            "sent": [item(message) for message in messages if "SENT" in message.labels],
        }

    @_control_method
    def add_draft(self, account: str, raw: bytes) -> str:
        return self.mailbox(account).create_draft(raw)

    @_control_method
    def edit_draft(self, account: str, draft_id: str, raw: bytes) -> None:
        """Edit a draft as a user does in Gmail, keeping its thread."""
        mailbox = self.mailbox(account)
        mailbox.update_draft(draft_id, raw, mailbox.draft(draft_id).thread_id)

    @_control_method
    def delete_draft(self, account: str, draft_id: str) -> None:
        self.mailbox(account).delete_draft(draft_id)

    @_control_method
    def add_label(self, account: str, name: str) -> str:
        return self.mailbox(account).create_label(name)

    @_control_method
    def configure(self, /, account: str, **settings: Any) -> None:
        """Replace settings, which are named and shaped as in Gmail's API."""
        mailbox = self.mailbox(account)
        if unknown := settings.keys() - mailbox.settings.keys():
            raise ValueError(f"Gmail has no setting {', '.join(sorted(unknown))}")
        mailbox.settings.update(copy.deepcopy(settings))

    @_control_method
    def fault(self, method: str, path: str, kind: str, times: int = 1, seconds: float | None = None) -> None:
        """Fail the next requests whose method and path match these globs. Faults apply in the order added.

        `seconds` is a 429's Retry-After, how long a request hangs or is slow, or how long a "late" draft
        is missing from listings. A request gets one fault, and "late" in addition to it. `faults.py` has the
        kinds.
        """
        if kind not in faults.KINDS:
            raise ValueError(f"there is no fault {kind!r}")
        self._faults.append(Fault(method, path, kind, times, seconds))

    @_control_method
    def clear_faults(self) -> None:
        """Also releases the requests that are hanging."""
        self._faults: list[Fault] = []
        self._faults_cleared.set()
        self._faults_cleared = threading.Event()

    @_control_method
    def requests(self, start: int = 0) -> list[Json]:
        """The request log from entry `start` on, without credentials. Each part of a batch has an entry.

        `units` is what it cost. The status is None for a request that got no response.
        """
        return copy.deepcopy(self._log[start:])

    def serve(
        self, method: str, host: str, url: str, headers: Headers | Mapping[str, str], content: bytes
    ) -> tuple[int, dict[str, str], bytes]:
        """Respond to an HTTP request, which may be a batch, with a status, headers and a body."""
        target, content_type = urlsplit(url), headers.get("Content-Type", "")
        path, query = unquote(target.path), parse_qs(target.query)
        request = Request(method, host, path, query, {}, headers.get("Authorization", ""))
        try:
            # The limit that Google gives for an upload is taken to hold for a JSON body too, base64 and all.
            if len(content) > MAX_MESSAGE_BYTES:
                raise too_large()
            if (method, path) == ("POST", batch.PATH):
                batch_type, body = batch.respond(content_type, content, request, self.handle)
                return 200, {"Content-Type": batch_type}, body
            request.body.update(_parse_body(content_type, content))
            response = self.handle(request)
        except ApiError as error:
            response = error.response
        body = b"" if response.body is None else json.dumps(response.body).encode()
        return response.status, {"Content-Type": JSON_TYPE, **response.headers}, body

    def handle(self, request: Request) -> Response:
        """Log the request and respond to it. A fault that matches may raise `ConnectionCut`."""
        query = {name: values for name, values in request.query.items() if name not in _SECRET_PARAMETERS}
        entry: Json = {"method": request.method, "host": request.host, "path": request.path, "query": query}
        with self._lock:
            token = self._oauth.access_token(request.bearer_token)
            entry |= {"account": token.account if token else None, "status": None, "units": 0}
            self._log.append(entry)
            fault, late = (faults.take(self._faults, request, late=late) for late in (False, True))
            cleared = self._faults_cleared
        kind, seconds = (fault.kind, fault.seconds) if fault else ("", None)
        if kind in ("hang", "slow"):
            cleared.wait(seconds)
        if kind in ("cut_before", "hang"):
            raise ConnectionCut
        if kind == "vanish" and token:
            with self._lock:
                self.mailbox(token.account).delete(request.path.rpartition("/")[2])
        if kind not in faults.ERRORS or kind == "500_after":
            response = self._dispatch(request, token, late, entry)
        if kind == "hang_after":
            cleared.wait(seconds)
        if kind in ("cut_after", "hang_after"):
            raise ConnectionCut
        if kind in faults.ERRORS:
            response = faults.error_response(kind, seconds)
        entry["status"] = response.status
        return response

    def _dispatch(self, request: Request, token: Token | None, late: Fault | None, entry: Json) -> Response:
        with self._lock:
            try:
                response = self._route(request, token, entry)
            except ApiError as error:
                return error.response
            if late and token and response.body:
                message_id = response.body.get("message", response.body)["id"]
                delay = 60 if late.seconds is None else late.seconds
                self.mailbox(token.account).message(message_id).listed_from = self.now() + delay
            return response

    def _route(self, request: Request, token: Token | None, entry: Json) -> Response:
        endpoint, variables = web.match(_ROUTES, request.method, request.path)
        parameters = {name: request.get(name) for name in request.query} | request.body
        match endpoint:
            case "authorize":
                # Acts as a user who picks the hinted account, or else the first one, and consents.
                account = self.mailbox(parameters.get("login_hint") or next(iter(self._mailboxes))).account
                redirect = self._oauth.consent(parameters, account, granted=None, deny=False)
                return Response(302, headers={"Location": redirect})
            case "token":
                return Response(200, self._oauth.exchange(parameters, request.authorization))
            case "revoke":
                self._oauth.revoke(parameters.get("token", ""))
                return Response(200, {})
            case "tokeninfo":
                value = parameters.get("access_token") or request.bearer_token
                return Response(200, self._oauth.tokeninfo(value))
        if not token:
            raise api_error(401, "authError", "Request had invalid authentication credentials.")
        if endpoint == "gmail":
            if variables["user"].lower() not in ("me", token.account):
                raise api_error(403, "forbidden", f"Delegation denied for {token.account}")
            units, run = gmail.resolve(request, variables["path"], token.scopes)
            self._quota.charge(token.grant, units)
            entry["units"] = units
            body = run(self.mailbox(token.account))
            return Response(204 if body is None else 200, body)
        if endpoint == "userinfo":
            if EMAIL not in token.scopes:
                raise api_error(401, "authError", "Request is missing required authentication credential.")
            key, verified = ("id", "verified_email") if "/v2/" in request.path else ("sub", "email_verified")
            return Response(200, {key: token.subject, "email": token.account, verified: True})
        if request.host == "people.googleapis.com":
            raise api_error(403, "accessNotConfigured", "People API has not been used in this project.")
        raise not_found()


def _parse_body(content_type: str, content: bytes) -> Json:
    try:
        if content_type.startswith("application/x-www-form-urlencoded"):
            return dict(parse_qsl(content.decode()))
        return dict(json.loads(content or b"{}"))
    except (TypeError, ValueError):
        raise invalid("Invalid JSON payload received.") from None
