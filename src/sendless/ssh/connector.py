"""A pyinfra connector that carries a deploy's commands over the `ssh` program."""

import base64
import shlex
import subprocess
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

from pyinfra.api.command import StringCommand
from pyinfra.api.exceptions import ConnectError
from pyinfra.api.host import Host
from pyinfra.api.output import echo
from pyinfra.api.state import State
from pyinfra.api.util import get_file_io
from pyinfra.connectors import ssh
from pyinfra.connectors.ssh import SSHConnector
from pyinfra.connectors.util import (
    CommandOutput,
    execute_command_with_sudo_retry,
    make_unix_command_for_host,
    remove_any_sudo_askpass_file,
    run_local_process,
)

from sendless.errors import SendlessError
from sendless.site.model import Site
from sendless.ssh.command import Destination
from sendless.ssh.connection import Connection

DATA_KEYS = {
    "address": "ssh_hostname",
    "user": "ssh_user",
    "port": "ssh_port",
    "key": "ssh_key",
    "config": "ssh_config_file",
}
# pyinfra writes a sudo password and `_env` into a command, which so has to stay out of ssh's argv.
RUN = 'exec "$SHELL" -c "$(echo "$command" | base64 -d)"'
KEEP_IN_MEMORY = """sh -c 'file=$(mktemp -p /dev/shm) && cat > "$file" && echo "$file"'"""


def inventory(site: Site, names: Iterable[str]) -> list[tuple[str, dict[str, Any]]]:
    """Hosts as pyinfra lists them."""

    def data(name: str) -> dict[str, Any]:
        given = {
            DATA_KEYS[field]: value for field, value in vars(Destination.of(site, name)).items() if value
        }
        values = {key: str(value) if isinstance(value, Path) else value for key, value in given.items()}
        return values | {"ssh_strict_host_key_checking": "yes"}  # for rsync, which starts its own ssh

    return [(name, data(name)) for name in names]


def install() -> None:
    """pyinfra picks any other connector by a prefix in the host's name, and teams' files use these names."""
    ssh.SSHConnector = OpenSshConnector  # type: ignore[misc]


def connection_of(host: Host) -> Connection:
    """The host's one connection, which opens on first use."""
    if "sendless_connection" not in host.connector_data:
        values = {field: value for field, key in DATA_KEYS.items() if (value := host.data.get(key))}
        connection = Connection(host.name, replace(Destination(host.name), **values))
        try:
            connection.open()
        except SendlessError:
            connection.close()
            raise
        host.connector_data["sendless_connection"] = connection
    opened: Connection = host.connector_data["sendless_connection"]
    return opened


class OpenSshConnector(SSHConnector):
    """It keeps pyinfra's handling of sudo and of files, and replaces what uses paramiko."""

    def __new__(cls, state: State, host: Host) -> Any:
        """A team's other hosts keep pyinfra's own."""
        return super().__new__(cls) if host.data.get("sendless_site") else SSHConnector(state, host)

    def connect(self) -> None:
        try:
            connection_of(self.host)
        except SendlessError as error:
            raise ConnectError(f"{error.cause} {error.next_step}") from None

    def disconnect(self) -> None:
        if "sendless_connection" in self.host.connector_data:
            remove_any_sudo_askpass_file(self.host)  # pyinfra would do this afterwards
            self.host.connector_data.pop("sendless_connection").close()

    def run_shell_command(
        self, command: StringCommand, print_output: bool = False, print_input: bool = False, **arguments: Any
    ) -> tuple[bool, CommandOutput]:
        terminal, timeout, stdin, codes = (
            arguments.pop(name, None) for name in ("_get_pty", "_timeout", "_stdin", "_success_exit_codes")
        )

        def execute() -> tuple[int, CommandOutput]:
            remote = make_unix_command_for_host(self.state, self.host, command, **arguments)
            if print_input:
                echo(f"{self.host.print_prefix}>>> {remote}", err=True)
            encoded = base64.b64encode(remote.get_raw_value().encode())
            lines = stdin.readlines() if hasattr(stdin, "readlines") else stdin
            if terminal:  # It would echo stdin, so the command goes ahead, into a private file in memory.
                file = self._copy(KEEP_IN_MEMORY, encoded + b"\n").decode().split()[-1]
                text = shlex.join(["sh", "-c", f'read -r command < "$0"; rm "$0"; {RUN}', file])
            else:
                text = shlex.join(["sh", "-c", f"read -r command; {RUN}"])
                lines = [encoded.decode(), *([lines] if lines and isinstance(lines, str) else lines or [])]
            local = shlex.join(connection_of(self.host).command(text, terminal=terminal))
            return run_local_process(f"exec {local}", lines, timeout, print_output, self.host.print_prefix)

        status, output = execute_command_with_sudo_retry(self.host, cast(Any, arguments), execute)
        return status in (codes or [0]), output

    def _put_file(self, filename_or_io: str | IO[Any], remote_location: str) -> None:
        with get_file_io(filename_or_io) as file:
            self._copy(f"cat > {shlex.quote(remote_location)}", file.read())

    def _get_file(self, remote_filename: str, filename_or_io: str | IO[Any]) -> None:
        content = self._copy(f"cat -- {shlex.quote(remote_filename)}", b"")
        with get_file_io(filename_or_io, "wb") as file:
            file.write(content)

    def _copy(self, remote: str, content: bytes) -> bytes:
        done = subprocess.run(connection_of(self.host).command(remote), input=content, capture_output=True)
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip())
        return done.stdout
