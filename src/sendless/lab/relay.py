"""Forwards each connection on the listening socket at stdin to an address in this process's own network."""

import socket
import sys
from contextlib import suppress
from threading import Thread


def copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def forward(client: socket.socket, target: tuple[str, int]) -> None:
    with suppress(OSError), client, socket.create_connection(target) as server:
        # A host that is killed does not close its connections. Keepalive probes detect that.
        server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 2)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 2)
        upstream = Thread(target=copy, args=(client, server))
        upstream.start()
        copy(server, client)
        upstream.join()


if __name__ == "__main__":
    listener = socket.socket(fileno=0)
    while True:
        Thread(target=forward, args=(listener.accept()[0], (sys.argv[1], int(sys.argv[2])))).start()
