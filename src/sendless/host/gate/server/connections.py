"""TLS connections from the network: how many there may be, and how long each may keep the gate waiting.

uvicorn's own server waits for ever for a request's head or body, and counts a stranger's connection against
the same limit as the agent's. So the accepting is done here, and uvicorn speaks HTTP on what is let in.
"""

import asyncio
import logging
import math
import socket
import ssl
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import anyio
import anyio.lowlevel
from starlette.types import ASGIApp, Scope
from uvicorn import Config
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bounds:
    greeting_seconds: float = 10  # for the handshake and the head of a request with a valid token
    stall_seconds: float = 30  # between requests, and the most that a transfer may fall behind
    bytes_per_second: int = 16 * 1024  # the pace behind which it falls
    strangers: int = 128  # connections that have shown no valid token yet
    admitted: int = 128  # and those that have


class Peer:
    """One connection. It is dropped when its deadline passes."""

    def __init__(self, address: str, bounds: Bounds) -> None:
        self.address, self._bounds = address, bounds
        self.admitted = False
        self.life = anyio.CancelScope(deadline=anyio.current_time() + bounds.greeting_seconds)

    @staticmethod
    def of(scope: Scope) -> "Peer":
        peer: Peer = scope["state"]["peer"]
        return peer

    def expect(self) -> None:
        """It is the peer's turn, to send or to take what is sent."""
        self.life.deadline = anyio.current_time() + self._bounds.stall_seconds

    def moved(self, size: int) -> None:
        """Bytes buy time, so that a slow line gets a large file through and a trickle gets nowhere."""
        earned = self.life.deadline + size / self._bounds.bytes_per_second
        self.life.deadline = min(earned, anyio.current_time() + self._bounds.stall_seconds)

    def excuse(self) -> None:
        """It is the gate's turn."""
        self.life.deadline = math.inf


class Crowd:
    """Strangers make room only for each other, so no number of them ends a connection of the agent's."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._peers: list[Peer] = []  # oldest first

    def admit(self, peer: Peer) -> bool:
        """False if the agent already has all the connections that it may."""
        peer.admitted = peer.admitted or sum(each.admitted for each in self._peers) < self._bounds.admitted
        return peer.admitted

    @contextmanager
    def joined(self, address: str) -> Iterator[Peer]:
        strangers = [peer for peer in self._peers if not (peer.admitted or peer.life.cancel_called)]
        if len(strangers) >= self._bounds.strangers:
            # The oldest from the busiest address, so that a flood pushes out only itself.
            counts = Counter(peer.address for peer in strangers)
            max(strangers, key=lambda peer: counts[peer.address]).life.cancel()
        self._peers.append(peer := Peer(address, self._bounds))
        try:
            with peer.life:
                yield peer
        finally:
            self._peers.remove(peer)


class _Http(H11Protocol):
    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.app_state["peer"].life.cancel()


async def serve(app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext, crowd: Crowd) -> None:
    """Answer on `listener` for ever."""
    loop, state = asyncio.get_running_loop(), ServerState()
    options: dict[str, Any] = {"interface": "asgi3", "http": _Http, "ws": "none", "proxy_headers": False}
    # No access log, since a link is a secret, and no warnings, with which anyone could flood the journal.
    config = Config(
        app, log_config=None, log_level="error", access_log=False, timeout_keep_alive=3600, **options
    )

    async def attend(connection: socket.socket, address: str) -> None:
        # Nothing that goes wrong on one connection may end the gate. On Python 3.11.2, even aborting a
        # TLS transport that has closed raises AttributeError.
        with crowd.joined(address) as peer, suppress(Exception):
            http = _Http(config, state, {"peer": peer})
            transport, _ = await loop.connect_accepted_socket(lambda: http, connection, ssl=tls)
            try:
                await anyio.sleep_forever()
            finally:
                transport.abort()

    listener.setblocking(False)
    async with anyio.create_task_group() as tasks:
        while True:
            try:
                connection, (address, *_) = await loop.sock_accept(listener)
            except OSError as error:
                log.warning("could not accept a connection: %s", error.strerror)
                await anyio.sleep(1)
            else:
                tasks.start_soon(attend, connection, address.removeprefix("::ffff:"))
                await anyio.lowlevel.checkpoint()  # an accept that need not wait gives nobody else a turn
