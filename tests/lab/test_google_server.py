"""The HTTP side of the stand-in for Google. The contract tests cover its API."""

import json
import re
import socket
import ssl
import tempfile
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path

import pytest

from sendless.errors import SendlessError, Unreachable
from sendless.host.common.operations import SCOPES
from sendless.lab.google import control
from sendless.lab.google.wire import decode, encode

ACCOUNT = "ops@example.com"
GMAIL = "/gmail/v1/users/me"
MESSAGE = b"To: buyer@example.org\r\n\r\n\xffHello"
DRAFT = json.dumps({"message": {"raw": encode(MESSAGE)}}).encode()


class Client:
    """Sends every request on one connection through the proxy, and fails if the server closes it."""

    def __init__(self, google, host="gmail.googleapis.com"):
        context = ssl.create_default_context(cafile=google.env["SSL_CERT_FILE"])
        self.connection = HTTPSConnection("127.0.0.1", google.proxy_port, context=context, timeout=60)
        self.connection.set_tunnel(host, 443)
        self.connection.connect()
        self.connection.auto_open = False
        self.headers = {}

    def request(self, method, path, body=None):
        self.connection.request(method, path, body, self.headers)
        response = self.connection.getresponse()
        return response.status, json.loads(response.read() or "null")


@pytest.fixture
def client(google):
    """Holds an access token with the draft lane's scopes."""
    oauth = google.add_client()["installed"]
    token = google.issue_token(oauth["client_id"], ACCOUNT, SCOPES["draft"])
    client = Client(google)
    with closing(client.connection):
        grant = json.dumps(oauth | {"grant_type": "refresh_token", "refresh_token": token})
        _, tokens = client.request("POST", "/token", grant)
        client.headers["Authorization"] = f"Bearer {tokens['access_token']}"
        yield client


@pytest.fixture
def control_socket(google):
    # pytest's folders are too deep for the path of a Unix socket.
    with tempfile.TemporaryDirectory() as directory:
        server = control.serve(google, Path(directory, "sock"))
        yield Path(directory, "sock")
        server.shutdown()


def test_a_connection_stays_open_after_errors_and_empty_responses(client):
    assert client.request("POST", f"{GMAIL}/nowhere", DRAFT)[0] == 404
    assert client.request("POST", f"{GMAIL}/drafts", b"{")[0] == 400
    _, draft = client.request("POST", f"{GMAIL}/drafts", DRAFT)
    assert client.request("DELETE", f"{GMAIL}/drafts/{draft['id']}") == (204, None)
    assert client.request("GET", f"{GMAIL}/drafts") == (200, {"resultSizeEstimate": 0})


def test_a_chunked_body_is_read_whole(google, client):
    assert client.request("POST", f"{GMAIL}/drafts", iter([DRAFT[:9], DRAFT[9:]]))[0] == 200
    assert client.request("GET", f"{GMAIL}/profile")[0] == 200
    [draft] = google.mail(ACCOUNT)["drafts"]
    assert decode(draft["raw"]).endswith(MESSAGE)


@pytest.mark.parametrize(("method", "path"), [("PATCH", "drafts"), ("GET", "drafts/"), ("GET", "/drafts")])
def test_a_wrong_method_or_a_stray_slash_is_not_found(client, method, path):
    status, body = client.request(method, f"{GMAIL}/{path}")
    assert (status, body["error"]["status"]) == (404, "NOT_FOUND")


def test_a_cut_closes_the_connection_and_logs_no_status(google, client):
    google.fault("POST", "*/drafts", "cut_after")
    with pytest.raises(ConnectionError):
        client.request("POST", f"{GMAIL}/drafts", DRAFT)
    assert google.requests()[-1]["status"] is None
    assert len(google.mail(ACCOUNT)["drafts"]) == 1


def test_the_proxy_refuses_other_names(google):
    with pytest.raises(OSError, match="403 The lab serves only Google's names"):
        Client(google, "mail.example.invalid")


def test_a_silent_client_does_not_block_others(google):
    with socket.create_connection(("127.0.0.1", google.proxy_port)):
        client = Client(google)
        with closing(client.connection):
            assert client.request("GET", f"{GMAIL}/profile")[0] == 401


def test_the_control_socket_is_private_and_carries_bytes(google, control_socket):
    assert control_socket.stat().st_mode & 0o777 == 0o600
    message_id = control.connect(control_socket).deliver(ACCOUNT, MESSAGE)
    assert google.mailbox(ACCOUNT).message(message_id).raw == MESSAGE


def test_a_control_call_reports_a_bad_argument_and_a_missing_server(control_socket):
    with pytest.raises(SendlessError, match="there is no fault 'typo'"):
        control.connect(control_socket).fault("GET", "*", "typo")
    with pytest.raises(Unreachable, match="sendless lab up"):
        control.connect(control_socket.with_name("absent")).requests()


@pytest.mark.parametrize(
    ("path", "units"),
    [
        ("messages/{}", 60),
        ("messages/{}?format=raw", 60),
        ("messages/{}?format=metadata", 20),
        ("messages/{}?format=raw&fields=id", 60),
        ("threads/{}", 120),
        ("threads/{}?format=minimal", 40),
        ("messages", 5),
        ("drafts", 5),
        ("threads", 10),
        ("history?startHistoryId=1000", 2),
        ("labels", 1),
        ("profile", 1),
        ("settings/sendAs", 1),
    ],
)
def test_a_request_has_googles_price(google, client, path, units):
    assert client.request("GET", f"{GMAIL}/{path.format(google.deliver(ACCOUNT, MESSAGE))}")[0] == 200
    assert google.requests()[-1]["units"] == units


@pytest.mark.parametrize("status", [403, 429])
def test_the_quota_is_over_a_sliding_minute(google, client, status):
    google.set_quota(ACCOUNT, 20, status)
    for seconds, expected in ((0, [200, 200]), (40, [200, 200, status]), (21, [200, 200, status])):
        google.advance(seconds)
        answers = [client.request("GET", f"{GMAIL}/messages") for _ in expected]
        assert [code for code, _ in answers] == expected
    assert answers[-1][1]["error"]["errors"][0]["reason"] == "rateLimitExceeded"


def test_a_batch_saves_no_units_and_each_part_has_its_own_status(google, client):
    def batch(count):
        part = f"--b\r\nContent-Type: application/http\r\n\r\nGET {GMAIL}/messages\r\n\r\n"
        headers = client.headers | {"Content-Type": "multipart/mixed; boundary=b"}
        client.connection.request("POST", "/batch/gmail/v1", f"{part * count}--b--", headers)
        response = client.connection.getresponse()
        return response.status, re.findall(rb"HTTP/1.1 (\d+)", response.read())

    google.set_quota(ACCOUNT, 10)
    assert batch(3) == (200, [b"200", b"200", b"403"])
    assert batch(101) == (400, [])


def test_history_gives_each_change_since_an_id_until_it_expires(google, client):
    url = f"{GMAIL}/history?startHistoryId={client.request('GET', f'{GMAIL}/profile')[1]['historyId']}"
    box = google.mailbox(ACCOUNT)
    box.modify([message := box.deliver(MESSAGE)], add=["TRASH"])
    box.delete(message.id)

    changes = [
        (record.keys() - {"id", "messages"}).pop() for record in client.request("GET", url)[1]["history"]
    ]
    assert changes == ["messagesAdded", "labelsAdded", "labelsRemoved", "messagesDeleted"]
    google.expire_history(ACCOUNT)
    assert client.request("GET", url)[0] == 404


def test_a_draft_with_25_mb_of_files_is_too_large_as_json(google, client):
    raw = MESSAGE + bytes(25_000_000 * 78 // 57)
    assert client.request("POST", f"{GMAIL}/drafts", json.dumps({"message": {"raw": encode(raw)}}))[0] == 413
