"""What every request passes before a screen sees it, and what every answer carries."""

import logging
from contextlib import suppress
from typing import NoReturn
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sendless.host.common import systemd, web_server
from sendless.host.common.connections import Connection, ConnectionLimiter
from sendless.host.common.refusal import Refusal
from sendless.host.common.serving import log
from sendless.host.page import routes
from sendless.host.page.config import TLS_CREDENTIAL, PageConfig
from sendless.host.page.context import Context
from sendless.host.page.limits import TokenBuckets, network_of
from sendless.host.page.rendering import bare_problem
from sendless.host.page.store import Store

STRANGERS_REQUESTS = 60  # in a minute, from one address that has not signed in
OWNERS_REQUESTS = 300
GRACE_SECONDS = 60  # for a send that is under way when the service is stopped

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # With no-referrer, a form's Origin would be "null".
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
HSTS = {"strict-transport-security": "max-age=31536000"}


def run(config: PageConfig, store: Store) -> NoReturn:
    try:
        limiter = ConnectionLimiter(systemd.listening_socket())
    except LookupError as error:
        raise Refusal(str(error)) from None
    tls = None if config.behind_proxy else web_server.tls_context(TLS_CREDENTIAL)
    logging.disable()  # The libraries' own messages quote what they could not parse.
    store.keep_only(config.owners)
    guard = Guard(Context(config, store), limiter)
    systemd.notify()
    anyio.run(web_server.serve, guard, limiter, tls, GRACE_SECONDS)


class Guard:
    """Strangers and owners have separate limits, so a flood cannot keep out an owner who has signed in."""

    def __init__(self, context: Context, limiter: ConnectionLimiter) -> None:
        self._context, self._limiter, self._router = context, limiter, routes.router(context)
        self._url, headers = context.config.url, HEADERS | (HSTS if context.is_https else {})
        self._headers = [(name.encode(), value.encode()) for name, value in headers.items()]
        self._strangers = TokenBuckets(STRANGERS_REQUESTS, context.monotonic)
        self._owners = TokenBuckets(OWNERS_REQUESTS, context.monotonic)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(x for x in self._headers if x[0] not in own)]
            await send(message)

        if connection := self._limiter.find(scope):
            app: ASGIApp = self._refusal(Request(scope), connection) or self._router
            await connection.serve(app, scope, receive, send_with_headers)

    def _refusal(self, request: Request, connection: Connection) -> Response | None:
        token, headers = request.cookies.get(self._context.cookie), request.headers
        try:
            session = self._context.store.session(token) if token else None
        except Refusal as refusal:
            log(str(refusal))
            return bare_problem(503, "The page cannot check who you are", "Tell your operator.")
        request.state.session = session
        if session:
            admitted = self._owners.take(session.owner) and self._limiter.authenticate(connection)
        else:
            admitted = self._strangers.take(network_of(self._address(request, connection)))
        if not admitted:
            return bare_problem(429, "Too many requests", "Wait a minute, and then try again.")
        # A proxy may give its own name for the page. Without one, another name is a rebinding of DNS.
        if not self._context.config.behind_proxy and headers.get("host") != urlsplit(self._url).netloc:
            return bare_problem(421, "This is not the page's address", "Use the link that you were given.")
        if request.method not in ("GET", "HEAD") and headers.get("origin") != self._url:
            return bare_problem(403, "That did not come from this page", "Nothing was done.")
        if _is_embedded_elsewhere(headers):
            return bare_problem(403, "Another site may not load this page", "Open it by itself.")
        return None

    def _address(self, request: Request, connection: Connection) -> str:
        """The last forwarded address is the one that the proxy added. The client wrote the others."""
        with suppress(IndexError):
            if self._context.config.behind_proxy:
                return request.headers.getlist("x-forwarded-for")[-1].rpartition(",")[2]
        return connection.address


def _is_embedded_elsewhere(headers: Headers) -> bool:
    """Opening a request can spend quota, so another site may link to it but not load it."""
    embedded = headers.get("sec-fetch-dest", "document") != "document"
    return embedded and headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
