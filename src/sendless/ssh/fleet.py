"""Reach a site's hosts over SSH, side by side, and run programs on them as root."""

import json
import logging
import os
import shlex
import socket
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from getpass import getpass
from typing import Any, TypeVar

import gevent
from gevent.pool import Pool
from paramiko import SSHException
from pyinfra.api.command import StringCommand
from pyinfra.api.config import Config
from pyinfra.api.exceptions import ConnectError
from pyinfra.api.host import Host
from pyinfra.api.inventory import Inventory
from pyinfra.api.state import State
from pyinfra.context import ctx_config, ctx_host, ctx_state

from sendless.errors import Interrupted, SendlessError, Unreachable
from sendless.site.model import Site

T = TypeVar("T")

PARALLEL = 50
CONNECT_SECONDS = 15
NO_SUDO, NO_PYTHON = 77, 78

# Programs and their data travel on stdin, so that nothing of theirs reaches argv, sudo's log or a disk.
PYTHON = "/usr/bin/python3 -IS -c " + shlex.quote(
    f"import json,sys; sys.version_info < (3, 11) and sys.exit({NO_PYTHON}); "
    "exec(json.loads(sys.stdin.buffer.readline()))"
)


def inventory(site: Site, names: Iterable[str]) -> list[tuple[str, dict[str, Any]]]:
    """Hosts as pyinfra lists them."""

    def data(name: str) -> dict[str, Any]:
        host = site.hosts[name]
        values = {
            "ssh_hostname": host.address,
            "ssh_user": host.user,
            "ssh_port": host.port,
            "ssh_key": host.key and str(host.key),
            "ssh_config_file": site.ssh.config and str(site.ssh.config),
            # pyinfra's default trusts a new key, even where ssh_config says not to.
            "ssh_strict_host_key_checking": "yes",
        }
        return {key: value for key, value in values.items() if value}

    return [(name, data(name)) for name in names]


def each_host(site: Site, names: Sequence[str], work: Callable[[Host], T]) -> dict[str, T | SendlessError]:
    """Connect to each host and do `work` there. A host that fails or hangs holds up no other."""
    for library in ("pyinfra", "paramiko"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    config = Config(CONNECT_TIMEOUT=CONNECT_SECONDS, PARALLEL=PARALLEL)
    state = State(Inventory((inventory(site, names), {})), config, check_for_changes=False)

    results: dict[str, T | SendlessError] = {}

    def visit(host: Host) -> None:
        try:
            with ctx_config.use(config), ctx_host.use(host):
                _connect(host)
                state.activate_host(host)
                results[host.name] = work(host)
        except SendlessError as error:
            results[host.name] = error
        finally:
            if client := getattr(host.connector, "client", None):
                client.close()

    gevent.get_hub().NOT_ERROR += (KeyboardInterrupt,)  # or gevent prints a traceback for it
    try:
        with ctx_state.use(state):
            Pool(PARALLEL).map(visit, list(state.inventory))
    except KeyboardInterrupt:
        raise Interrupted(dict(results), [name for name in names if name not in results]) from None
    return {name: results[name] for name in names}


def on_host(site: Site, name: str, program: str, *, seconds: int = 120) -> Any:
    """Run one program on one host, and raise whatever goes wrong."""
    result = each_host(site, [name], lambda host: run(host, program, seconds=seconds))[name]
    if isinstance(result, SendlessError):
        raise result
    if problem := result.get("problem"):
        raise SendlessError(name, problem)
    return result


def _connect(host: Host) -> None:
    ssh = f"ssh {host.data.ssh_hostname}"
    silent = Unreachable(host.name, "SSH did not answer in time.", f"Check that `{ssh}` works.")
    try:
        with gevent.Timeout(2 * CONNECT_SECONDS, silent):
            host.connect(raise_exceptions=True)
    except ConnectError as error:
        reason = str(error.args[0])
        if "No host key" in reason:
            cause = "its SSH host key is not in known_hosts."
            step = f"Run `{ssh}` once, and accept the key if its fingerprint is the host's."
            raise SendlessError(host.name, cause, step) from None
        if "host key" in reason:
            cause = "its SSH host key is not the one in known_hosts."
            raise SendlessError(host.name, cause, "Find out why before you replace it.") from None
        raise Unreachable(host.name, f"{reason}.", f"Check that `{ssh}` works.") from None
    link = host.connector.client.get_transport().sock  # type: ignore[attr-defined]
    if isinstance(link, socket.socket):
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def run(host: Host, program: str, lines: Sequence[str] = (), *, seconds: int = 120) -> Any:
    """Run a program from `bundle` as root, with `lines` on its stdin, and return the JSON that it prints."""
    request = [json.dumps(program), *lines]
    password = host.connector_data.get("sendless_sudo_password")
    status, output = _run(host, request, password, seconds)
    if status == NO_SUDO and password is None and (password := _sudo_password()) is not None:
        host.connector_data["sendless_sudo_password"] = password
        status, output = _run(host, request, password, seconds)
    if status == NO_SUDO:
        raise SendlessError(
            host.name,
            "the SSH login cannot become root with sudo.",
            "Give it sudo. If that needs a password, use a terminal or set SENDLESS_SUDO_PASSWORD.",
        )
    if status == NO_PYTHON:
        cause = "it has no /usr/bin/python3 of version 3.11 or newer."
        raise SendlessError(host.name, cause, "Use Debian 12, Debian 13 or Ubuntu 24.04, with python3.")
    if status != 0:
        raise SendlessError(host.name, f"the kit's program failed there: {output}")
    return json.loads(output)


def _run(host: Host, request: list[str], password: str | None, seconds: int) -> tuple[int, str]:
    # pyinfra's own sudo puts the password in the host's argv, and prompts even without a terminal.
    # Here the shell reads it from stdin and its built-in printf hands it to sudo.
    give = "" if password is None else 'printf "%s\\n" "$password";'
    sudo = "sudo -n" if password is None else "sudo -k -S -p ''"
    script = f"""
        read -r password
        if [ ! -x /usr/bin/python3 ]; then (exit {NO_PYTHON})
        elif [ "$(id -u)" = 0 ]; then {PYTHON}
        elif {{ {give} :; }} | {sudo} true 2>/dev/null; then {{ {give} cat; }} | {sudo} {PYTHON}
        else (exit {NO_SUDO}); fi
        status=$?; cat >/dev/null; printf '\\n%s\\n' $status"""
    lost = "Check the host and run this again: it is safe to repeat."
    try:
        with gevent.Timeout(seconds, Unreachable(host.name, f"it gave no answer in {seconds} s.", lost)):
            finished, output = host.run_shell_command(
                StringCommand(script), _stdin=[password or "", *request]
            )
    except (OSError, EOFError, SSHException):
        finished = False
    if not finished:
        raise Unreachable(host.name, "the SSH connection was lost.", lost)
    *printed, status = filter(None, output.stdout_lines)
    # The last line alone: a login shell may print a greeting first.
    return int(status), "".join((printed if status == "0" else output.stderr_lines)[-1:])


@cache
def _sudo_password() -> str | None:
    if password := os.environ.get("SENDLESS_SUDO_PASSWORD"):
        return password
    return getpass("sudo password for the hosts: ") if sys.stdin.isatty() else None
