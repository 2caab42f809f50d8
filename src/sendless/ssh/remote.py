"""Call a function from `sendless.host` on a host, as root. Its code is sent along and never stored there."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable
from functools import cache
from getpass import getpass
from typing import Any, TypeVar, get_type_hints

import gevent
from paramiko import SSHException
from pydantic import TypeAdapter, ValidationError
from pyinfra.api.command import StringCommand
from pyinfra.api.host import Host

from sendless.errors import SendlessError, Unreachable
from sendless.host.common.remote_call import PROBLEM_STATUS
from sendless.ssh import bundle

Request = TypeVar("Request")
Reply = TypeVar("Reply")

NO_SUDO, NO_PYTHON = 77, 78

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
    output = run_script(host, bundle.script(function, request), stdin, timeout=timeout)
    try:
        reply: Reply = _reply_type(function).validate_python(output)
    except ValidationError as error:  # Its text quotes the values, which may be secrets.
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise SendlessError(host.name, f"the kit's program gave a damaged reply there, at {key!a}.") from None
    return reply


def run_script(host: Host, script: str, stdin: Iterable[str] = (), *, timeout: int = 120) -> Any:
    """Run a script from `bundle`, and return the JSON that it prints."""
    request = [json.dumps(script), *stdin]
    password = host.connector_data.get("sendless_sudo_password")
    status, output = _run(host, request, password, timeout)
    if status == NO_SUDO and password is None and (password := _sudo_password()) is not None:
        host.connector_data["sendless_sudo_password"] = password
        status, output = _run(host, request, password, timeout)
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


@cache
def _reply_type(function: Callable[[Any], Any]) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(function)["return"])


def _run(host: Host, request: list[str], password: str | None, timeout: int) -> tuple[int, str]:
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
    next_step = "Check the host and run this again: it is safe to repeat."
    try:
        with gevent.Timeout(timeout, Unreachable(host.name, f"it gave no answer in {timeout} s.", next_step)):
            finished, output = host.run_shell_command(
                StringCommand(script), _stdin=[password or "", *request]
            )
    except (OSError, EOFError, SSHException):
        finished = False
    if not finished:
        raise Unreachable(host.name, "the SSH connection was lost.", next_step)
    *printed, status = filter(None, output.stdout_lines)
    # The last line alone: a login shell may print a greeting first.
    return int(status), "".join((printed if status == "0" else output.stderr_lines)[-1:])


@cache
def _sudo_password() -> str | None:
    if password := os.environ.get("SENDLESS_SUDO_PASSWORD"):
        return password
    return getpass("sudo password for the hosts: ") if sys.stdin.isatty() else None
