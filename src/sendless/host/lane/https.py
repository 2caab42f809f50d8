"""HTTPS to one of Google's hosts, over connections that are kept between requests."""

import ssl
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from sendless.host.common.wire import Code, LaneError
from sendless.host.lane import failures

TIMEOUT_SECONDS = 30
MAX_IDLE_SECONDS = 180  # a NAT may forget a connection after four minutes, and then drops its packets


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]  # by lower-case name
    body: bytes


class HttpsPool:
    """Safe to share between threads. It takes a proxy and a CA file from the variables that gog is given."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._proxy = urlsplit(environment.get("HTTPS_PROXY", "")).netloc
        self._tls = ssl.create_default_context(cafile=environment.get("SSL_CERT_FILE"))
        self._idle: dict[str, deque[tuple[HTTPSConnection, float]]] = {}

    def post(self, host: str, path: str, headers: Mapping[str, str], body: bytes, limit: int) -> Reply:
        """Only for requests that change nothing, because one is repeated if its connection had gone stale."""
        while True:
            connection = self._connection(host)
            reused = connection.sock is not None
            try:
                connection.request("POST", path, body, dict(headers))
                response = connection.getresponse()
                content = response.read(limit + 1)
                if len(content) > limit:
                    connection.close()
                    raise failures.too_large()
                response.read()  # raises if the body was cut short
            except (OSError, HTTPException) as error:
                connection.close()
                if isinstance(error, TimeoutError):
                    raise failures.timed_out() from None
                if not reused:
                    problem = "The lane could not reach Google, or lost its connection."
                    raise LaneError(Code.FAILED, problem, detail=type(error).__name__) from None
            else:
                self._idle[host].append((connection, time.monotonic()))
                return Reply(response.status, {k.lower(): v for k, v in response.getheaders()}, content)

    def _connection(self, host: str) -> HTTPSConnection:
        idle = self._idle.setdefault(host, deque())
        with suppress(IndexError):
            while True:
                connection, since = idle.pop()
                if time.monotonic() - since < MAX_IDLE_SECONDS:
                    return connection
                connection.close()
        connection = HTTPSConnection(self._proxy or host, timeout=TIMEOUT_SECONDS, context=self._tls)
        if self._proxy:
            connection.set_tunnel(host, 443)
        return connection
