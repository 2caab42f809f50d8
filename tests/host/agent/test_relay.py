import socket
import subprocess
import sys
import tempfile
from subprocess import PIPE

import pytest

from sendless.host.agent import relay
from tests.host.lane.running import CURRENT_USER

RELAY_LAUNCHER = "import os, runpy, sys; os._exit(runpy.run_path(sys.argv[1])['main']([], sys.argv[2]))"


def start(gates, **streams):
    """With no site-packages, as on a host."""
    command = [sys.executable, "-IS", "-c", RELAY_LAUNCHER, relay.__file__, gates]
    return subprocess.Popen(command, **{"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, **streams})


@pytest.fixture
def gate():
    with tempfile.TemporaryDirectory() as gates, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{gates}/{CURRENT_USER}.sock")
        listener.listen()
        listener.settimeout(20)
        yield gates, listener


def test_responses_still_arrive_after_stdin_closes(gate, tmp_path):
    gates, listener = gate
    (requests := tmp_path / "requests").write_bytes(b"request\n" * 200_000)
    with requests.open() as stdin, (tmp_path / "answers").open("w") as stdout:
        process = start(gates, stdin=stdin, stdout=stdout)
    with listener.accept()[0] as connection, connection.makefile("rb") as incoming:
        connection.sendall(incoming.read().upper())
    assert (process.communicate()[1], process.returncode) == (b"", 0)
    assert (tmp_path / "answers").read_bytes() == b"REQUEST\n" * 200_000


def test_responses_are_unbuffered_and_a_disconnect_is_reported(gate):
    gates, listener = gate
    with start(gates) as process:
        with listener.accept()[0] as connection:
            process.stdin.write(b"ping\n")
            process.stdin.flush()
            connection.sendall(connection.recv(100))
            assert process.stdout.readline() == b"ping\n"
        assert process.wait(20) == 1
        assert process.stderr.read() == b"sendless-mcp: the gate closed the connection. Connect again.\n"


def test_a_user_without_a_gate_gets_a_one_line_error():
    process = start("/nonexistent")
    stdout, stderr = process.communicate()
    (line,) = stderr.decode().splitlines()
    assert (process.returncode, stdout) == (1, b"")
    assert f"/nonexistent/{CURRENT_USER}.sock: there is no gate for the user {CURRENT_USER}" in line
