"""Call a function from `sendless.host` on a host, as root. Its code is sent along and never stored there."""

import base64
import binascii
import json
import os
import shlex
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from functools import cache
from getpass import getpass
from itertools import chain
from typing import Any, TypeVar, get_type_hints

import gevent
from paramiko import SSHException
from pydantic import TypeAdapter, ValidationError
from pyinfra.api.command import StringCommand
from pyinfra.api.host import Host

from sendless.errors import SendlessError, Unreachable, os_errors
from sendless.host.common.remote_call import CHUNK_PREFIX, PROBLEM_STATUS
from sendless.ssh import bundle

Request = TypeVar("Request")
Reply = TypeVar("Reply")
Output = tuple[bool, list[str], list[str]]  # whether the command ran to its end, its stdout and its stderr
Exchange = Callable[[str, str], Output]  # takes the command, and the first line of its stdin

NO_SUDO, NO_PYTHON = 77, 78
RETRY = "Check the host and run this again: it is safe to repeat."

# Scripts and their data travel on stdin, so that nothing of theirs reaches argv, sudo's log or a disk.
PYTHON = "/usr/bin/python3 -IS -c " + shlex.quote(
    f"import json,sys; sys.version_info < (3, 11) and sys.exit({NO_PYTHON}); "
    "exec(json.loads(sys.stdin.buffer.readline()))"
)


def call(
    host: Host,
    function: Callable[[Request], Reply],
    request: Request,
    stdin: Iterable[str] = (),
    *,
    timeout: int = 120,
) -> Reply:
    """The reply is validated against the function's return type. `stdin` is lines for it to read."""
    return _validate(
        host, function, run_script(host, bundle.script(function, request), stdin, timeout=timeout)
    )


def stream(
    host: Host,
    function: Callable[[Request], Reply],
    request: Request,
    sink: Callable[[bytes], object] = len,
    stdin: Callable[[], Iterable[str]] = tuple,
    *,
    timeout: int = 600,
) -> Reply:
    """Like `call`, for more data than fits in memory. `sink` gets each chunk that the function `emit`s.

    `stdin` is called again if sudo needs a password. `timeout` is for a silence, and not for the whole.
    """
    script = json.dumps(bundle.script(function, request))

    def exchange(command: str, password: str) -> Output:
        return _exchange_streaming(host, command, chain([password, script], stdin()), sink, timeout)

    return _validate(host, function, _run_as_root(host, exchange))


def run_script(host: Host, script: str, stdin: Iterable[str] = (), *, timeout: int = 120) -> Any:
    """Run a script from `bundle`, and return the JSON that it prints."""
    request = [json.dumps(script), *stdin]

    def exchange(command: str, password: str) -> Output:
        with gevent.Timeout(timeout, Unreachable(host.name, f"it gave no answer in {timeout} s.", RETRY)):
            finished, output = host.run_shell_command(StringCommand(command), _stdin=[password, *request])
        return finished, output.stdout_lines, output.stderr_lines

    return _run_as_root(host, exchange)


def _run_as_root(host: Host, exchange: Exchange) -> Any:
    password = host.connector_data.get("sendless_sudo_password")
    status, output = _run(host, exchange, password)
    if status == NO_SUDO and password is None and (password := _sudo_password()) is not None:
        host.connector_data["sendless_sudo_password"] = password
        status, output = _run(host, exchange, password)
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


def _validate(host: Host, function: Callable[[Any], Reply], output: object) -> Reply:
    try:
        reply: Reply = _reply_type(function).validate_python(output)
    except ValidationError as error:  # Its text quotes the values, which may be secrets.
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise SendlessError(host.name, f"the kit's program gave a damaged reply there, at {key!a}.") from None
    return reply


@cache
def _reply_type(function: Callable[[Any], Any]) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(function)["return"])


def _run(host: Host, exchange: Exchange, password: str | None) -> tuple[int, str]:
    # pyinfra's own sudo puts the password in the host's argv, and prompts even without a terminal.
    # Here the shell reads it from stdin and its built-in printf hands it to sudo.
    send_password = "" if password is None else 'printf "%s\\n" "$password";'
    sudo = "sudo -n" if password is None else "sudo -k -S -p ''"
    script = f"""
        read -r password
        if [ ! -x /usr/bin/python3 ]; then (exit {NO_PYTHON})
        elif [ "$(id -u)" = 0 ]; then {PYTHON}
        elif {{ {send_password} :; }} | {sudo} true 2>/dev/null
        then {{ {send_password} cat; }} | {sudo} {PYTHON}
        else (exit {NO_SUDO}); fi
        status=$?; cat >/dev/null; printf '\\n%s\\n' $status"""
    try:
        finished, stdout, stderr = exchange(script, password or "")
    except (OSError, EOFError, SSHException, binascii.Error, zlib.error):  # or a chunk was cut short
        finished = False
    if not finished:
        raise Unreachable(host.name, "the SSH connection was lost.", RETRY)
    *printed, status = filter(None, stdout)
    # The last line alone: a login shell may print a greeting first.
    return int(status), "".join((printed if status == "0" else stderr)[-1:])


def _exchange_streaming(
    host: Host, command: str, lines: Iterable[str], sink: Callable[[bytes], object], timeout: int
) -> Output:
    """On paramiko's own channel, because pyinfra holds all of a command's input and output."""
    printed: deque[str] = deque(maxlen=2)
    with host.connector.client.get_transport().open_session() as channel:  # type: ignore[attr-defined]
        channel.settimeout(timeout)
        channel.exec_command(f"sh -c {shlex.quote(command)}")
        for text in lines:
            channel.sendall(f"{text}\n".encode())
        channel.shutdown_write()
        for line in channel.makefile("rb", 1 << 20):
            if line.startswith(CHUNK_PREFIX) and line.endswith(b"\n"):
                with os_errors("this machine", "Make room, and run this again."):
                    sink(zlib.decompress(base64.b64decode(line.removeprefix(CHUNK_PREFIX))))
            elif line.strip():
                printed.append(line.decode(errors="replace").strip())
        stderr = channel.makefile_stderr("rb").read().decode(errors="replace").splitlines()
        return channel.recv_exit_status() == 0, list(printed), stderr


@cache
def _sudo_password() -> str | None:
    if password := os.environ.get("SENDLESS_SUDO_PASSWORD"):
        return password
    return getpass("sudo password for the hosts: ") if sys.stdin.isatty() else None
