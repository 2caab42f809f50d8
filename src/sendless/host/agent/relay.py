#!/usr/bin/python3 -IS
"""Connects stdin and stdout to the calling user's gate. Installed as the single file `sendless-mcp`.

It runs as the agent's user and is not trusted: the gate identifies the caller with `SO_PEERCRED`.
"""

import os
import pwd
import socket
import sys
import threading
from contextlib import suppress

SOCKET_FOLDER = "/run/sendless/gates"
CHUNK_BYTES = 2**16


def main(argv: list[str], socket_folder: str = SOCKET_FOLDER) -> int:
    try:
        user = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return _fail(f"uid {os.geteuid()} has no user name, so it has no gate. Run this as an agent's user.")
    path = f"{socket_folder}/{user}.sock"
    gate = socket.socket(socket.AF_UNIX)
    try:
        gate.connect(path)
    except OSError as error:
        return _fail(
            f"{path}: there is no gate for the user {user} ({error.strerror}). "
            "Run this as an agent's user, or ask an operator to run `sendless apply`."
        )

    stdin_closed = threading.Event()
    threading.Thread(target=_forward_requests, args=(gate, stdin_closed), daemon=True).start()
    try:
        with suppress(ConnectionResetError):
            while responses := gate.recv(CHUNK_BYTES):
                sys.stdout.buffer.write(responses)
                sys.stdout.buffer.flush()
    except (BrokenPipeError, KeyboardInterrupt):
        return 0  # the client has exited
    return 0 if stdin_closed.is_set() else _fail("the gate closed the connection. Connect again.")


def _forward_requests(gate: socket.socket, stdin_closed: threading.Event) -> None:
    with suppress(OSError):
        while requests := os.read(0, CHUNK_BYTES):
            gate.sendall(requests)
        stdin_closed.set()
        gate.shutdown(socket.SHUT_WR)  # the read side stays open for the remaining responses


def _fail(problem: str) -> int:
    print(f"sendless-mcp: {problem}", file=sys.stderr, flush=True)
    return 1


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))  # sys.exit would flush again, into a pipe that may be closed
