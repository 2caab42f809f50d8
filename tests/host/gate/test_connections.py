"""The HTTPS listener's limits, on loopback and scaled down."""

import json
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, IncompleteRead

import pytest
from anyio.from_thread import start_blocking_portal

from sendless.host.common import connections, web_server
from sendless.host.gate.config import TLS_CREDENTIAL, RemoteConfig
from sendless.host.gate.files.staging import Staging
from sendless.host.gate.server import bearer, https
from sendless.host.gate.server.main import mcp_server

pytestmark = pytest.mark.slow

TOKEN = "test-token"
TIMEOUT = 60


@pytest.fixture(scope="module")
def credentials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("credentials")
    command = (
        "openssl req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=gate -addext subjectAltName=DNS:gate"
    )
    (folder / TLS_CREDENTIAL).write_bytes(
        subprocess.run(command.split(), capture_output=True, check=True).stdout
    )
    (folder / "bearer").write_text(bearer.stored_form(TOKEN))
    return folder


class Client:
    def __init__(self, address, certificate, stack):
        self._address, self._stack = address, stack
        self._tls = ssl.create_default_context(cafile=certificate)

    def tcp(self, source="127.0.0.1"):
        return self._stack.enter_context(socket.create_connection(self._address, TIMEOUT, (source, 0)))

    def http(self, tcp=None):
        connection = self._stack.enter_context(closing(HTTPConnection("gate")))
        connection.auto_open = False  # a reconnection would hide a dropped connection
        connection.sock = self._tls.wrap_socket(tcp or self.tcp(), server_hostname="gate")
        return connection


@pytest.fixture
def client(world, credentials, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    # Longer than TIMEOUT, so that only a limit that the test lowers can close a connection.
    monkeypatch.setattr(connections, "AUTHENTICATION_SECONDS", 600)
    monkeypatch.setattr(connections, "STALL_SECONDS", 600)
    remote = RemoteConfig(url="https://gate", bearer=str(credentials / "bearer"))
    config = world.config.model_copy(update={"remote": remote})
    listener = socket.create_server(("127.0.0.1", 0))
    with start_blocking_portal() as portal, ExitStack() as stack:
        client = Client(listener.getsockname(), credentials / TLS_CREDENTIAL, stack)
        serving = portal.start_task_soon(
            https.serve, mcp_server(world.gate), config, listener, web_server.tls_context(TLS_CREDENTIAL)
        )
        yield client
        stack.close()
        serving.cancel()


def request(connection, method, path, body=None, token=TOKEN):
    headers = {
        "authorization": f"Bearer {token}",
        "content-type": "application/json",
        "accept": "application/json",
    }
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def call_tool(connection, name="list_mailboxes", **options):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}})
    return request(connection, "POST", "/mcp", body, **options)[0]


def begin_upload(connection, size):
    connection.putrequest("PUT", "/uploads/a.bin")
    connection.putheader("authorization", f"Bearer {TOKEN}")
    connection.putheader("content-length", size)
    connection.endheaders()


def is_closed_by_gate(sock):
    """Waits for the gate, and raises TimeoutError if it keeps the connection."""
    with suppress(ConnectionError):
        return sock.recv(1) == b""
    return True


def test_only_the_token_is_accepted_and_files_pass_both_ways(world, client):
    assert call_tool(client.http(), token="wrong") == 401
    connection, data, staging = client.http(), bytes(range(256)) * 20_000, Staging(world.config.state)

    assert call_tool(connection) == 200
    status, answer = request(connection, "PUT", "/uploads/a.bin", data)
    assert (status, staging.read_upload(json.loads(answer)["attachment"]) == data) == (201, True)
    assert request(connection, "GET", f"/downloads/{staging.create_link(data)}") == (200, data)


def test_a_connection_that_sends_no_token_in_time_is_closed(client, monkeypatch):
    monkeypatch.setattr(connections, "AUTHENTICATION_SECONDS", 0.1)

    assert is_closed_by_gate(client.tcp())


def test_an_idle_connection_and_a_stalled_upload_are_closed(client, monkeypatch):
    idle, stalled = client.http(), client.http()
    monkeypatch.setattr(connections, "STALL_SECONDS", 5)

    begin_upload(stalled, 1000)
    assert call_tool(idle) == 200

    assert is_closed_by_gate(idle.sock)
    assert is_closed_by_gate(stalled.sock)


def test_an_upload_below_the_minimum_rate_is_closed_although_it_keeps_sending(client, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.5)
    connection = client.http()
    begin_upload(connection, 1_000_000)

    def trickle():
        for _ in range(TIMEOUT * 20):
            connection.send(b"x")
            time.sleep(0.05)

    with pytest.raises((ConnectionError, ssl.SSLError)):
        trickle()


def test_a_download_that_the_client_stops_reading_is_cut_off(world, client, monkeypatch):
    dropped, drop = threading.Event(), connections.Connection.drop
    monkeypatch.setattr(connections.Connection, "drop", lambda self: (drop(self), dropped.set()))
    monkeypatch.setattr(connections, "STALL_SECONDS", 1)
    connection, link = client.http(), Staging(world.config.state).create_link(bytes(50_000_000))
    connection.request("GET", f"/downloads/{link}", headers={"authorization": f"Bearer {TOKEN}"})
    response = connection.getresponse()

    assert dropped.wait(TIMEOUT)

    monkeypatch.setattr(connections, "STALL_SECONDS", 600)
    monkeypatch.setattr(connections, "MAX_AUTHENTICATED", 1)
    assert call_tool(client.http()) == 200  # the download has lost its place
    with pytest.raises((IncompleteRead, ConnectionError)):
        response.read()


def test_time_that_the_gate_spends_on_a_call_does_not_count_against_the_client(world, client, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 5)

    def outlast_the_limit(_, run):
        later = client.http()
        begin_upload(later, 1)
        assert is_closed_by_gate(later.sock)
        return run()

    world.lanes["read"].around = outlast_the_limit

    assert call_tool(client.http(), "list_labels") == 200
    assert world.logged()[-1]["outcome"] == "done"


def test_connections_without_a_token_displace_only_the_oldest_from_the_busiest_address(client, monkeypatch):
    monkeypatch.setattr(connections, "MAX_UNAUTHENTICATED", 4)
    agent = client.http()
    assert call_tool(agent) == 200
    starting = client.tcp()

    others = [client.tcp(source="127.0.0.2") for _ in range(20)]

    assert all(is_closed_by_gate(each) for each in others[:17])
    assert [call_tool(each) for each in (agent, client.http(starting), client.http(others[17]))] == [200] * 3


def test_a_connection_over_the_agents_limit_gets_503_until_another_closes(client, monkeypatch):
    monkeypatch.setattr(connections, "MAX_AUTHENTICATED", 1)
    first = client.http()
    assert [call_tool(each) for each in (first, client.http(), first)] == [200, 503, 200]

    first.close()

    assert any(call_tool(client.http()) == 200 for _ in range(100))
