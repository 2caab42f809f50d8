"""Socket activation, readiness notification and peer credentials."""

import os
import pwd
import socket
import struct
from collections.abc import Collection

MAIN_SOCKET = "main"

_FIRST_DESCRIPTOR = 3
_UCRED = struct.Struct("iII")


def listening_sockets() -> dict[str, socket.socket]:
    """The sockets that systemd passed, by FileDescriptorName. Raises LookupError if there are none."""
    names = os.environ.get("LISTEN_FDNAMES", MAIN_SOCKET).split(":")
    if os.environ.get("LISTEN_PID") != str(os.getpid()) or os.environ.get("LISTEN_FDS") != str(len(names)):
        raise LookupError("systemd passed no socket. Start this service through its socket unit.")
    listeners = {name: socket.socket(fileno=number) for number, name in enumerate(names, _FIRST_DESCRIPTOR)}
    for listener in listeners.values():
        listener.set_inheritable(False)
    return listeners


def listening_socket() -> socket.socket:
    """For a service that has exactly one."""
    listener, *others = listening_sockets().values()
    if others:
        raise LookupError("systemd passed more than one socket. Look for a second unit that names this one.")
    return listener


def notify(state: str = "READY=1") -> None:
    """Like sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)


def peer_uid(connection: socket.socket) -> int:
    _pid, uid, _gid = _UCRED.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _UCRED.size))
    return int(uid)


def is_allowed(uid: int, users: Collection[str]) -> bool:
    """Whether `uid` is root or one of `users`. Names are resolved each time, since a uid can be reused."""
    return uid == 0 or any(_uid(user) == uid for user in users)


def _uid(user: str) -> int | None:
    try:
        return pwd.getpwnam(user).pw_uid
    except KeyError:
        return None
