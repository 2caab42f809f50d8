"""One connection from the agent: HTTP/1.1 requests in, and answers out."""

import socket
import time
from collections.abc import Iterable
from contextlib import suppress

import h11

from sendless.host.egress.config import MAX_REQUEST_BYTES
from sendless.host.egress.messages import Refused

IDLE_SECONDS = 120
LINGER_SECONDS = 2
TOO_LARGE = f"the limit is {MAX_REQUEST_BYTES >> 20} MiB"


class Connection:
    def __init__(self, client: socket.socket) -> None:
        self.socket, self._http = client, h11.Connection(h11.SERVER)
        client.settimeout(IDLE_SECONDS)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def next_request(self) -> h11.Request | None:
        """Its head. None if no further request can follow."""
        if self._http.our_state is h11.SWITCHED_PROTOCOL:  # A tunnel to this service itself begins anew.
            unread, self._http = self.unread, h11.Connection(h11.SERVER)
            if unread:
                self._http.receive_data(unread)
        elif self._http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            self._http.start_next_cycle()
        elif self._http.our_state is not h11.IDLE:
            return None
        event = self._next_event()
        return event if isinstance(event, h11.Request) else None

    def read_body(self, declared_length: int) -> bytes:
        if declared_length > MAX_REQUEST_BYTES:
            raise Refused("too_large", TOO_LARGE)
        if self._http.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := self._next_event(), h11.Data):
            body += event.data
            if len(body) > MAX_REQUEST_BYTES:
                raise Refused("too_large", TOO_LARGE)
        return bytes(body)

    @property
    def unread(self) -> bytes:
        return self._http.trailing_data[0]

    def accept_tunnel(self) -> None:
        self._send(h11.Response(status_code=200, headers=[]))

    def respond(self, status: int, headers: list[tuple[bytes, bytes]], chunks: Iterable[bytes]) -> None:
        """Each chunk goes out as it comes. If `chunks` raises, the agent sees a broken answer."""
        if self._http.their_state in (h11.SEND_BODY, h11.ERROR):
            headers = [*headers, (b"connection", b"close")]
        self._send(h11.Response(status_code=status, headers=headers))
        for chunk in chunks:
            self._send(h11.Data(data=chunk))
        self._send(h11.EndOfMessage())

    def close(self) -> None:
        """Closing with a body unread would reset the connection, and the agent would miss the refusal."""
        with self.socket, suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
            self.socket.settimeout(LINGER_SECONDS)
            deadline = time.monotonic() + LINGER_SECONDS
            while self.socket.recv(1 << 20) and time.monotonic() < deadline:
                pass

    def _next_event(self) -> object:
        while True:
            try:
                event = self._http.next_event()
            except h11.RemoteProtocolError:
                if self._http.trailing_data[1]:  # A client that gives up halfway is no sign of an attack.
                    raise ConnectionAbortedError from None
                raise Refused("malformed") from None
            if event is not h11.NEED_DATA:
                return event
            self._http.receive_data(self.socket.recv(1 << 18))

    def _send(self, event: h11.Event) -> None:
        self.socket.sendall(self._http.send(event) or b"")
