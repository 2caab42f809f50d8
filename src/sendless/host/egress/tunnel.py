"""CONNECT to a host that the site lists. The service cannot see inside such a tunnel."""

import socket
import threading
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address

from sendless.host.common.allowed_hosts import address_in, is_listed, is_public
from sendless.host.egress.messages import Refused

CONNECT_SECONDS = 15
KEEPALIVE_SECONDS = 120


def connect(authority: str, allow_hosts: Collection[str]) -> socket.socket:
    """An unlisted name is never looked up, since the query would carry it. A listed one is looked up once."""
    host, _, port = authority.rpartition(":")
    if not is_listed(host, port, allow_hosts):
        raise Refused("host")
    found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    addresses = [str(address[0]) for *_, address in found]
    listed = {address_in(item.rpartition(":")[0]) for item in allow_hosts}
    usable = [x for x in addresses if is_public(ip_address(x)) or ip_address(x) in listed]
    if not usable:
        raise Refused("address")
    for address in usable[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, int(port)), CONNECT_SECONDS)
    return socket.create_connection((usable[-1], int(port)), CONNECT_SECONDS)


def relay(client: socket.socket, server: socket.socket, already_read: bytes) -> None:
    """Copy both ways until both have ended."""
    client.settimeout(None)
    server.settimeout(None)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # or a vanished server would keep its slot
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, KEEPALIVE_SECONDS)
    server.sendall(already_read)
    outward = threading.Thread(target=_copy, args=(client, server), daemon=True)
    outward.start()
    _copy(server, client)
    outward.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    ending = socket.SHUT_RDWR
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        ending = socket.SHUT_WR
    with suppress(OSError):
        sink.shutdown(ending)
