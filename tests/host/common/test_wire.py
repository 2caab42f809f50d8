import os
import socket
import struct
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from sendless.host.common import systemd, wire
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.wire import Code, LaneError


@pytest.fixture
def pair():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        yield ours, theirs


def framed(payload):
    return struct.pack("!I", len(payload)) + payload


def test_a_message_and_its_files_arrive_whole_and_leave_no_descriptor_open(pair):
    before = len(os.listdir("/proc/self/fd"))
    wire.send(pair[0], {"subject": "Grüße"}, [b"\0" * 3_000_000, b""])
    assert wire.receive(pair[1], 3_000_000) == ({"subject": "Grüße"}, [b"\0" * 3_000_000, b""])
    assert len(os.listdir("/proc/self/fd")) <= before


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (struct.pack("!I", wire.MAX_MESSAGE + 1), Code.TOO_LARGE),
        (framed(b"[]"), Code.REFUSED),
        (framed(b"\xff{"), Code.REFUSED),
        (framed(b"[" * 50_000), Code.REFUSED),
    ],
    ids=["too long", "not an object", "not JSON", "too deep"],
)
def test_a_malformed_message_is_refused(pair, data, code):
    pair[0].sendall(data)
    with pytest.raises(LaneError) as caught:
        wire.receive(pair[1], 0)
    assert caught.value.code == code


def test_a_truncated_message_raises_eof(pair):
    pair[0].sendall(framed(b'{"a": 1} ')[:-1])
    pair[0].close()
    with pytest.raises(EOFError):
        wire.receive(pair[1], 0)


def test_files_past_the_limit_are_refused(pair):
    wire.send(pair[0], {}, [b"12", b"34"])
    with pytest.raises(LaneError) as caught:
        wire.receive(pair[1], 3)
    assert caught.value.code == Code.TOO_LARGE


@pytest.mark.parametrize(
    ("name", "flags", "readable"),
    [
        ("f", os.O_RDONLY, True),
        ("f", os.O_PATH, False),
        ("f", os.O_WRONLY, False),
        ("fifo", os.O_RDWR, False),
    ],
)
def test_only_a_file_that_the_sender_could_read_is_read(pair, tmp_path, name, flags, readable):
    (tmp_path / "f").write_text("keyring")
    os.mkfifo(tmp_path / "fifo")
    descriptor = os.open(tmp_path / name, flags)
    socket.send_fds(pair[0], [framed(b"{}")], [descriptor])
    os.close(descriptor)
    if readable:
        assert wire.receive(pair[1], 100) == ({}, [b"keyring"])
    else:
        with pytest.raises(LaneError):
            wire.receive(pair[1], 100)


@contextmanager
def broken_lane(behaviour, timeout=10):
    """A client for a server that reads one request and then calls `behaviour(connection)`."""

    def serve_one():
        with listener.accept()[0] as connection:
            wire.receive(connection, 0)
            behaviour(connection)

    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/lane")
        listener.listen()
        with ThreadPoolExecutor() as pool:
            pool.submit(serve_one)
            yield LaneClient(f"{folder}/lane", timeout)


@pytest.mark.parametrize(("operation", "uncertain"), [("create_draft", True), ("list_drafts", False)])
@pytest.mark.parametrize(
    ("behaviour", "timeout", "code"),
    [
        (lambda connection: None, 10, Code.UNAVAILABLE),
        (lambda connection: connection.sendall(framed(b"{}")), 10, Code.UNAVAILABLE),
        (lambda connection: connection.sendall(framed(b"?")), 10, Code.UNAVAILABLE),
        (lambda connection: connection.recv(1), 0.05, Code.DEADLINE),
    ],
    ids=["hangs up", "empty answer", "garbled answer", "silent"],
)
def test_a_write_with_no_valid_response_is_uncertain(behaviour, timeout, code, operation, uncertain):
    with broken_lane(behaviour, timeout) as client, pytest.raises(LaneError) as caught:
        client.call(operation)
    assert (caught.value.code, caught.value.uncertain) == (code, uncertain)


def test_a_write_that_cannot_connect_is_not_uncertain(tmp_path):
    with pytest.raises(LaneError) as caught:
        LaneClient("/nonexistent/lane.sock").call("create_draft")
    assert (caught.value.code, caught.value.uncertain) == (Code.UNAVAILABLE, False)


def test_peer_uid_is_the_uid_of_the_connected_process(pair):
    assert systemd.peer_uid(pair[0]) == os.geteuid()


@pytest.mark.parametrize(
    ("uid", "users", "expected"),
    [
        (0, [], True),
        (1, ["daemon"], True),
        (1, [], False),
        (2, ["daemon"], False),
        (1, ["no-such-user"], False),
    ],
)
def test_only_root_and_the_named_users_are_admitted(uid, users, expected):
    assert systemd.is_allowed(uid, users) == expected


def test_a_socket_meant_for_another_process_is_not_taken(monkeypatch):
    monkeypatch.setenv("LISTEN_FDS", "1")
    monkeypatch.setenv("LISTEN_PID", str(os.getppid()))
    with pytest.raises(LookupError, match="socket unit"):
        systemd.listening_socket()
