"""A real read lane, which also calls Gmail itself."""

import base64
import os
from contextlib import suppress
from pathlib import Path

import pytest

from sendless.host.common.operations import READONLY
from sendless.host.common.wire import Code
from sendless.host.gate.admission import Verdict, admit
from sendless.lab.google.tls import new_authority
from tests.host.lane.calls import DRAFT, deliver, lane_error, read

pytestmark = pytest.mark.slow


def test_the_read_lane_reads_mail_and_settings_and_nothing_else(make_lane, google):
    lane, message_id = make_lane("read").start(), deliver(google)
    call = lane.client.call
    assert google.requests() == []
    assert admit("read", lane.config, lane.client.identity()).verdict == Verdict.READY

    listed, message, thread, gone = read(
        lane,
        {"method": "messages.list", "query": "-in:spam"},
        {"method": "messages.get", "id": message_id, "format": "raw"},
        {"method": "threads.get", "id": message_id, "format": "full"},
        {"method": "messages.get", "id": "0123456789abcdef", "format": "raw"},
    )
    assert listed["result"]["messages"] == [{"id": message_id, "threadId": message_id}]
    assert b"invoice.pdf" in base64.urlsafe_b64decode(message["result"]["raw"])
    assert [each["id"] for each in thread["result"]["messages"]] == [message_id]
    assert gone["failure"]["code"] == Code.NOT_FOUND
    for operation, key in {
        "list_labels": "labels",
        "list_filters": "filters",
        "get_auto_forwarding": "autoForwarding",
        "get_vacation": "vacation",
    }.items():
        assert key in call(operation).result

    for operation in ("create_draft", "send_draft", "gmail.send", "get_attachment"):
        error = lane_error(call, operation, DRAFT)
        assert (error.code, error.uncertain, error.identity.kind) == (Code.UNSUPPORTED, False, "read")
    identity = lane.client.identity()
    assert (identity.scopes, identity.client_id) == ((READONLY,), lane.credential["client_id"])
    assert list(lane.tmp.iterdir()) == []


def connections_of(lane):
    """The lane's TCP sockets, by inode."""
    tcp = {f"socket:[{line.split()[9]}]" for line in Path("/proc/net/tcp").read_text().splitlines()[1:]}
    with suppress(FileNotFoundError):  # a caller's socket closed meanwhile
        return tcp & {os.readlink(each) for each in Path(f"/proc/{lane.process.pid}/fd").iterdir()}
    return connections_of(lane)


def test_the_read_lane_keeps_its_connection_and_token_and_renews_each_when_it_has_ended(make_lane, google):
    lane = make_lane("read").start()

    def tokens():
        return sum(request["path"] == "/token" for request in google.requests())

    read(lane)
    kept = connections_of(lane)
    read(lane)
    assert (connections_of(lane), len(kept), tokens()) == (kept, 2, 1)  # Gmail's and the token endpoint's

    google.fault("GET", "*/labels", "cut_before")
    assert "result" in read(lane)[0]
    assert connections_of(lane) != kept
    google.advance(3600)
    assert ("result" in read(lane)[0], tokens()) == (True, 2)

    assert lane_error(lambda: read(lane, agent="stranger")).code == Code.DENIED
    google.revoke(lane.credential["refresh_token"])
    assert lane_error(read, lane).code == Code.EXPIRED
    assert not any(secret in lane.log.read_text() for secret in ("ya29.", *lane.credential.values()))


def test_the_read_lane_gives_no_secret_to_a_server_that_it_does_not_trust(make_lane, google, tmp_path):
    lane = make_lane("read")
    new_authority(tmp_path / "other-ca.pem")
    lane.environment["SSL_CERT_FILE"] = str(tmp_path / "other-ca.pem")
    error = lane_error(read, lane.start())
    assert (error.detail, google.requests()) == ("SSLCertVerificationError", [])


def test_the_read_lane_is_not_proved_by_gog_alone(make_lane, google):
    lane = make_lane("read")
    google.fault("GET", "*/profile", "cut_before")
    status, proof = lane.prove()
    assert (status, "could not reach Google" in proof["problem"]) == (1, True)
    assert lane.prove()[1]["ok"]
