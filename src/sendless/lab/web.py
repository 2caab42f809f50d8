"""The Werkzeug server and routing that the stand-ins share."""

import json
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from threading import Thread
from typing import Any

from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map
from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler
from werkzeug.test import run_wsgi_app

Json = dict[str, Any]
View = Callable[[Request], Response]
Handshake = Callable[[socket.socket], socket.socket]


class RequestHandler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """Log nothing, because a URL may hold a token."""


class Server(ThreadedWSGIServer):
    """Takes over `listener` and serves `view` on it from a background thread, until `shutdown`."""

    request_handler = RequestHandler

    def __init__(self, listener: socket.socket, view: View) -> None:
        host = "unix://" if listener.family == socket.AF_UNIX else listener.getsockname()[0]
        with listener:  # Werkzeug duplicates the descriptor
            super().__init__(host, 0, Request.application(view), self.request_handler, fd=listener.fileno())
        Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()


class _KeepAliveHandler(RequestHandler):
    disable_nagle_algorithm = True

    def run_wsgi(self) -> None:
        body, status, headers = run_wsgi_app(self.server.app, self.make_environ(), buffered=True)
        code = int(status.split()[0])
        chunked = "Content-Length" not in headers and code not in (204, 304) and self.command != "HEAD"
        self.send_response(code)
        for name, value in headers:
            self.send_header(name, value)
        if chunked:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for part in [*filter(None, body), b""]:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part) if chunked else part)


class KeepAliveServer(Server):
    """Werkzeug closes every connection. The real services do not, and gog's retries depend on that."""

    request_handler = _KeepAliveHandler

    def __init__(self, listener: socket.socket, view: View, handshake: Handshake | None = None) -> None:
        def read_and_view(request: Request) -> Response:
            request.get_data()  # always, because the next request follows it on the connection
            return view(request)

        self._handshake = handshake or (lambda connection: connection)
        super().__init__(listener, read_and_view)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # This runs in the connection's own thread, so a stalled handshake delays no other client.
        with suppress(OSError), self._handshake(request) as connection:
            super().finish_request(connection, client_address)


def keep_first(pairs: Iterable[tuple[str, Any]]) -> Json:
    """Like `dict`, but the first of a repeated name counts, as it does for some JSON parsers."""
    kept: Json = {}
    for name, value in pairs:
        kept.setdefault(name, value)
    return kept


def match(routes: Map, method: str, path: str) -> tuple[Any, Mapping[str, Any]]:
    """The matching rule's endpoint and variables. The endpoint is None if no rule matches exactly."""
    try:
        return routes.bind("").match(path, method)
    except HTTPException:
        return None, {}


def json_response(body: object, status: int = 200) -> Response:
    return Response(json.dumps(body), status, mimetype="application/json")
