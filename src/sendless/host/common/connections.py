"""Limits on connections from the network: how many there may be, and how long each may stall.

uvicorn waits indefinitely for a request's head or body, and has one limit for connections with and without a
credential. So it is given a listening socket that tracks each connection, and ends any that breaks a limit.
"""

import asyncio
import socket
from collections import Counter
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sendless.host.common.serving import Acceptor, exit_for_restart

AUTHENTICATION_SECONDS = 10  # for the handshake and the head of a request that is admitted
STALL_SECONDS = 30  # between requests, and how far a transfer may fall behind the minimum rate
MIN_BYTES_PER_SECOND = 16 * 1024
MAX_UNAUTHENTICATED = MAX_AUTHENTICATED = 128


class Connection(socket.socket):
    """An accepted socket that shuts itself down at its deadline."""

    def __init__(self, fileno: int, client: tuple[str, int]) -> None:
        super().__init__(fileno=fileno)
        self.endpoints = (client, self.getsockname()[:2])
        self.address = client[0].removeprefix("::ffff:")
        self.authenticated, self.active = False, True
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(AUTHENTICATION_SECONDS, self.drop)

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Run one request, and move the deadline as it proceeds."""

        async def timed_receive() -> Message:
            message = await receive()
            if message["type"] == "http.request" and message["more_body"]:
                self.extend_deadline(len(message["body"]))
            elif message["type"] == "http.request":
                self.suspend_deadline()
            return message

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.reset_deadline()
            await send(message)
            self.extend_deadline(len(message.get("body", b"")))

        self.reset_deadline()
        try:
            await app(scope, timed_receive, timed_send)
        finally:
            self.reset_deadline()

    def reset_deadline(self) -> None:
        """Call when the client is next to act, by sending or by reading."""
        self._set_deadline(self._loop.time() + STALL_SECONDS)

    def extend_deadline(self, transferred: int) -> None:
        """Each 16 KiB adds a second, so that a slow link can move a large file but a trickle times out."""
        extended = self._timer.when() + transferred / MIN_BYTES_PER_SECOND
        self._set_deadline(min(extended, self._loop.time() + STALL_SECONDS))

    def suspend_deadline(self) -> None:
        """Call when the client is waiting for the server."""
        self._timer.cancel()

    def drop(self) -> None:
        """The event loop then reads an end of file, and closes the socket."""
        self.active = False
        with suppress(OSError):
            self.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.active = False
        self._timer.cancel()
        super().close()

    def _set_deadline(self, when: float) -> None:
        self._timer.cancel()
        if self.active:
            self._timer = self._loop.call_at(when, self.drop)


class ConnectionLimiter(socket.socket):
    """A listening socket. A new connection can displace only an unauthenticated one."""

    def __init__(self, listener: socket.socket) -> None:
        super().__init__(fileno=listener.detach())
        self._connections: list[Connection] = []  # oldest first
        self._acceptor, self._just_tried = Acceptor(), False

    def accept(self) -> tuple[Connection, object]:
        # asyncio accepts until it would block. Stopping after one lets it close dropped sockets in between.
        # After a shortage it pauses for a second, but would first try and log thousands of times more.
        if self._just_tried:
            self._just_tried = False
            raise BlockingIOError
        self._just_tried = True
        accepted, client = self._accept_or_exit()
        self._connections = [each for each in self._connections if each.active]
        unauthenticated = [each for each in self._connections if not each.authenticated]
        if len(unauthenticated) >= MAX_UNAUTHENTICATED:
            # The oldest from the busiest address goes, so that a flood displaces only its own connections.
            counts = Counter(each.address for each in unauthenticated)
            max(unauthenticated, key=lambda each: counts[each.address]).drop()
        self._connections.append(Connection(accepted.detach(), client[:2]))
        return self._connections[-1], client

    def _accept_or_exit(self) -> tuple[socket.socket, tuple[str, int]]:
        try:
            accepted = super().accept()
        except BlockingIOError:
            raise
        except OSError as error:
            try:
                self._acceptor.failed(error)
            except OSError:  # which asyncio would only log, for ever
                exit_for_restart("the HTTPS listener", error)
            raise
        self._acceptor.succeeded()
        return accepted

    def find(self, scope: Scope) -> Connection | None:
        """The connection that carries a request, unless it has been closed or dropped."""
        endpoints = (scope["client"], scope["server"])
        return next((each for each in self._connections if each.active and each.endpoints == endpoints), None)

    def authenticate(self, connection: Connection) -> bool:
        """Returns False at the limit of authenticated connections."""
        if sum(each.active and each.authenticated for each in self._connections) < MAX_AUTHENTICATED:
            connection.authenticated = True
        return connection.authenticated
