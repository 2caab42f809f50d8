"""Call a function from `sendless.host` on a host, as root. Its code is sent along and never stored there."""

import atexit
import base64
import binascii
import json
import os
import shlex
import sys
import termios
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from getpass import getpass
from itertools import chain
from typing import Any, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from sendless.cache import once
from sendless.errors import SendlessError, Unreachable, os_errors
from sendless.host.common.remote_call import CHUNK_PREFIX, PROBLEM_STATUS
from sendless.ssh import bundle
from sendless.ssh.connection import TERMINAL, Connection

Request = TypeVar("Request")
Reply = TypeVar("Reply")

NO_SUDO, NO_PYTHON = 77, 78
RETRY = "Check the host and run this again: it is safe to repeat."

# Scripts and their data travel on stdin, so that nothing of theirs reaches argv, sudo's log or a disk.
PYTHON = "/usr/bin/python3 -IS -c " + shlex.quote(
    f"import json,sys; sys.version_info < (3, 11) and sys.exit({NO_PYTHON}); "
    "exec(json.loads(sys.stdin.buffer.readline()))"
)


@dataclass(frozen=True)
class _Call:
    script: str
    stdin: Callable[[], Iterable[str]]
    timeout: int
    sink: Callable[[bytes], object] | None = None


def call(
    host: Connection,
    function: Callable[[Request], Reply],
    request: Request,
    stdin: Callable[[], Iterable[str]] = tuple,
    *,
    timeout: int = 120,
    modules: Sequence[str] = (),
) -> Reply:
    """The reply is validated against the function's return type.

    `stdin` gives lines for it to read, and is called again if sudo needs a password.
    """
    output = _run_as_root(host, _Call(bundle.script(function, request, modules), stdin, timeout))
    return _validate(host, function, output)


def stream(
    host: Connection,
    function: Callable[[Request], Reply],
    request: Request,
    sink: Callable[[bytes], object] = len,
    stdin: Callable[[], Iterable[str]] = tuple,
    *,
    timeout: int = 600,
) -> Reply:
    """Like `call`, for more data than fits in memory. `sink` gets each chunk that the function `emit`s.

    `timeout` is for a silence, and not for the whole.
    """
    output = _run_as_root(host, _Call(bundle.script(function, request), stdin, timeout, sink))
    return _validate(host, function, output)


def run_script(host: Connection, script: str, *, timeout: int = 120) -> Any:
    """Run a script from `bundle`, and return the JSON that it prints."""
    return _run_as_root(host, _Call(script, tuple, timeout))


def _run_as_root(host: Connection, what: _Call) -> Any:
    status, output = _run(host, what)
    if status == NO_SUDO and host.sudo_password is None:
        with TERMINAL:
            host.sudo_password = _sudo_password()
        if host.sudo_password is not None:
            status, output = _run(host, what)
    if status == NO_SUDO:
        raise SendlessError(
            host.name,
            "the SSH login cannot become root with sudo.",
            "Give it sudo. If that needs a password, use a terminal or set SENDLESS_SUDO_PASSWORD.",
        )
    if status == NO_PYTHON:
        cause = "it has no /usr/bin/python3 of version 3.11 or newer."
        raise SendlessError(host.name, cause, "Use Debian 12, Debian 13 or Ubuntu 24.04, with python3.")
    if status == PROBLEM_STATUS:
        raise SendlessError(host.name, output)
    if status != 0:
        raise SendlessError(host.name, f"the kit's program failed there: {output}")
    return json.loads(output)


def _validate(host: Connection, function: Callable[[Any], Reply], output: object) -> Reply:
    try:
        reply: Reply = _reply_type(function).validate_python(output)
    except ValidationError as error:  # Its text quotes the values, which may be secrets.
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise SendlessError(host.name, f"the kit's program gave a damaged reply there, at {key!a}.") from None
    return reply


@once
def _reply_type(function: Callable[[Any], Any]) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(function)["return"])


def _run(host: Connection, what: _Call) -> tuple[int, str]:
    printed: deque[bytes] = deque(maxlen=2)  # The last lines alone: a login shell may print a greeting first.

    def receive(line: bytes) -> None:
        if what.sink and line.startswith(CHUNK_PREFIX):
            with os_errors("this machine", "Make room, and run this again."):
                what.sink(zlib.decompress(base64.b64decode(line.removeprefix(CHUNK_PREFIX))))
        elif line.strip():
            printed.append(line)

    lines = chain([host.sudo_password or "", json.dumps(what.script)], what.stdin())
    command = f"sh -c {shlex.quote(_as_root(has_password=host.sudo_password is not None))}"
    try:
        code, stderr = host.run(
            command, (f"{line}\n".encode() for line in lines), receive, what.timeout, bool(what.sink)
        )
    except TimeoutError:
        raise Unreachable(host.name, f"it gave no answer in {what.timeout} s.", RETRY) from None
    except (binascii.Error, zlib.error):  # A chunk was cut short.
        code = 1
    if code:
        raise Unreachable(host.name, "the SSH connection was lost.", RETRY)
    *reply, status = (line.decode(errors="replace").strip() for line in printed)
    return int(status), "".join((reply if status == "0" else stderr.strip().splitlines())[-1:])


def _as_root(has_password: bool) -> str:
    """The shell reads the password from stdin, and its built-in printf hands it to sudo."""
    with_password = f"""
        give() {{ printf '%s\\n' "$password"; }}
        if give | sudo -k -S -p '' true 2>/dev/null; then {{ give; cat; }} | sudo -k -S -p '' {PYTHON}
        else (exit {NO_SUDO}); fi"""
    without = f"""
        sudo -n {PYTHON} || {{ status=$?; sudo -n true 2>/dev/null || status={NO_SUDO}; (exit $status); }}"""
    return f"""
        read -r password
        if [ ! -x /usr/bin/python3 ]; then (exit {NO_PYTHON})
        elif [ "$(id -u)" = 0 ]; then {PYTHON}
        else {with_password if has_password else without}
        fi
        status=$?; cat >/dev/null; printf '\\n%s\\n' $status"""


@cache
def _sudo_password() -> str | None:
    if password := os.environ.get("SENDLESS_SUDO_PASSWORD"):
        return password
    if not sys.stdin.isatty():
        return None
    # A Ctrl-C does not reach this thread, which would leave the terminal with no echo.
    atexit.register(termios.tcsetattr, sys.stdin, termios.TCSANOW, termios.tcgetattr(sys.stdin))
    return getpass("sudo password for the hosts: ")
