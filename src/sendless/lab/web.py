"""The Werkzeug server and routing that the stand-ins share."""

import json
import socket
from collections.abc import Callable, Mapping
from threading import Thread
from typing import Any

from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map
from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler

Json = dict[str, Any]


class RequestHandler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """Log nothing, because a URL may hold a token."""


class Server(ThreadedWSGIServer):
    """Takes over `listener` and serves `view` on it from a background thread, until `shutdown`."""

    request_handler = RequestHandler

    def __init__(self, listener: socket.socket, view: Callable[[Request], Response]) -> None:
        host = "unix://" if listener.family == socket.AF_UNIX else listener.getsockname()[0]
        with listener:  # Werkzeug duplicates the descriptor
            super().__init__(host, 0, Request.application(view), self.request_handler, fd=listener.fileno())
        Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()


def match(routes: Map, method: str, path: str) -> tuple[Any, Mapping[str, Any]]:
    """The matching rule's endpoint and variables. The endpoint is None if no rule matches exactly."""
    try:
        return routes.bind("").match(path, method)
    except HTTPException:
        return None, {}


def json_response(body: object, status: int = 200) -> Response:
    return Response(json.dumps(body), status, mimetype="application/json")
