"""Lets another process call the stand-in's control methods: JSON over HTTP, on an owner-only Unix socket."""

import json
import socket
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, cast

from werkzeug import Request, Response

from sendless.errors import SendlessError, Unreachable
from sendless.lab import web
from sendless.lab.google.service import CONTROL_METHODS, Google
from sendless.lab.google.wire import ApiError, decode, encode

# JSON has no type for the bytes of a raw message.
_dumps = partial(json.dumps, default=lambda data: {"$bytes": encode(data)})
_loads = partial(json.loads, object_hook=lambda item: decode(item["$bytes"]) if "$bytes" in item else item)


def serve(google: Google, path: Path) -> web.Server:
    def view(request: Request) -> Response:
        name, args, kwargs = _loads(request.data)
        try:
            if name not in CONTROL_METHODS:
                raise ValueError("it is not a control")
            return Response(_dumps({"result": getattr(google, name)(*args, **kwargs)}))
        except (ApiError, LookupError, TypeError, ValueError) as error:
            return web.json_response({"error": repr(error)}, 400)

    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(0o600)
    listener.listen()
    return web.Server(listener, view)


def connect(path: Path) -> Google:
    """A proxy for the stand-in that serves on the socket at `path`. It has only the control methods."""
    return cast(Google, _Proxy(path))


class _Proxy:
    def __init__(self, path: Path) -> None:
        self._path = path

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in CONTROL_METHODS:
            raise AttributeError(name)
        return partial(self._call, name)

    def _call(self, name: str, /, *args: object, **kwargs: object) -> Any:
        with closing(HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            try:
                connection.sock.connect(str(self._path))
            except OSError as error:
                cause = f"the stand-in for Google does not answer ({error.strerror})."
                raise Unreachable(self._path, cause, "Start it with `sendless lab up`.") from None
            connection.request("POST", "/", _dumps([name, args, kwargs]))
            reply = _loads(connection.getresponse().read())
        if "error" in reply:
            raise SendlessError("the stand-in for Google", f"{name} failed: {reply['error']}")
        return reply["result"]
