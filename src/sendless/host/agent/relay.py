#!/usr/bin/python3 -IS
"""Join standard input and output to the caller's gate. Installed by itself, as `sendless-mcp`.

It runs as the agent's user and is trusted with nothing: the gate asks the kernel who has connected.
"""

import os
import pwd
import socket
import sys
import threading
from contextlib import suppress

GATES = "/run/sendless/gates"
CHUNK = 2**16


def main(argv: list[str], gates: str = GATES) -> int:
    try:
        user = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return _fail(f"uid {os.geteuid()} has no user name, so it has no gate. Run this as an agent's user.")
    path = f"{gates}/{user}.sock"
    gate = socket.socket(socket.AF_UNIX)
    try:
        gate.connect(path)
    except OSError as error:
        return _fail(
            f"{path}: there is no gate for the user {user} ({error.strerror}). "
            "Run this as an agent's user, or ask an operator to run `sendless apply`."
        )

    finished = threading.Event()
    threading.Thread(target=_forward_requests, args=(gate, finished), daemon=True).start()
    try:
        with suppress(ConnectionResetError):
            while answers := gate.recv(CHUNK):
                sys.stdout.buffer.write(answers)
                sys.stdout.buffer.flush()
    except (BrokenPipeError, KeyboardInterrupt):
        return 0  # the client has gone, and there is nobody to tell
    return 0 if finished.is_set() else _fail("the gate closed the connection. Connect again.")


def _forward_requests(gate: socket.socket, finished: threading.Event) -> None:
    with suppress(OSError):
        while requests := os.read(0, CHUNK):
            gate.sendall(requests)
        finished.set()
        gate.shutdown(socket.SHUT_WR)  # and only that half: answers are still to come


def _fail(problem: str) -> int:
    print(f"sendless-mcp: {problem}", file=sys.stderr, flush=True)
    return 1


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))  # an orderly exit would flush again into a pipe that may be closed
