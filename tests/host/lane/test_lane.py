"""A real lane process, on the stand-in for gog or on the real builds in SENDLESS_GOG_DIR."""

import base64
import email.policy
import os
import pwd
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from sendless.host.common import wire
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.operations import COMPOSE, READONLY
from sendless.host.common.probe import parse_release
from sendless.host.common.wire import MAX_ATTACHED, Code
from sendless.lab.gog.builds import write_stand_in
from tests.host.lane.calls import DRAFT, deliver, lane_error, read
from tests.host.lane.running import ACCOUNT, CURRENT_USER, pinned_build

pytestmark = pytest.mark.slow

UNPRIVILEGED = "nobody" if os.geteuid() == 0 else CURRENT_USER


@pytest.fixture
def pool(make_lane):
    with ThreadPoolExecutor(16) as pool:
        yield pool


def drafts(google):
    raws = (base64.urlsafe_b64decode(draft["raw"] + "==") for draft in google.mail(ACCOUNT)["drafts"])
    return [email.message_from_bytes(raw, policy=email.policy.default) for raw in raws]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def draft_posts(google):
    return [r for r in google.requests() if r["method"] == "POST" and r["path"].endswith("/drafts")]


@contextmanager
def unprivileged():
    """SO_PEERCRED records the effective uid at the time of connecting."""
    before = os.geteuid()
    os.seteuid(pwd.getpwnam(UNPRIVILEGED).pw_uid)
    try:
        yield
    finally:
        os.seteuid(before)


def test_the_organize_lane_changes_labels(make_lane, google):
    lane, message_id = make_lane("organize").start(), deliver(google)
    label = lane.client.call("create_label", {"name": "--force"}).result["label"]
    lane.client.call("modify_message", {"message_id": message_id, "add": [label["id"]]})
    thread_id = google.mail(ACCOUNT)["inbox"][0]["threadId"]
    lane.client.call("modify_thread", {"thread_id": thread_id, "remove": ["UNREAD"]})
    assert label["name"] == "--force"
    assert set(google.mail(ACCOUNT)["inbox"][0]["labelIds"]) == {"INBOX", label["id"]}


def test_the_plain_lane_server_refuses_to_send_even_with_a_send_build(make_lane, google):
    draft_id = make_lane("draft").start().client.call("create_draft", DRAFT).result["draftId"]
    call = make_lane("send").start().client.call
    assert call("get_draft", {"draft_id": draft_id}).result["draft"]["id"] == draft_id
    assert lane_error(call, "send_draft", {"draft_id": draft_id}).code == Code.UNSUPPORTED
    assert google.mail(ACCOUNT)["sent"] == []


def test_upstreams_readonly_profile_is_accepted_and_cannot_read_settings(make_lane, tmp_path):
    lane = make_lane("read")
    build = pinned_build("read", write_stand_in(tmp_path / "gog", profile="readonly"), profile="readonly")
    lane.config = replace(lane.config, gog=build)
    lane.credential["refresh_token"] = None  # the keyring may be real gog's, which this build cannot read
    error = lane_error(lane.start().client.call, "list_filters")
    assert (error.code, '"readonly"' in error.message) == (Code.UNSUPPORTED, True)
    assert lane_error(lane.client.call, "list_labels").code == lane_error(read, lane).code == Code.WAITING


def test_values_that_look_like_flags_or_paths_reach_the_draft_as_text(make_lane, google, gog_builds):
    lane, parent = make_lane("draft").start(), deliver(google)
    files = [("a,b é.bin", random.Random(1).randbytes(MAX_ATTACHED - 2)), ("--help", b"1"), ("~", b"2")]
    values = {"to": ["=?utf-8?q?Sales=2C_Z=C3=BCrich?= <sales@example.com>"], "cc": ["-h@example.com"]}
    values |= {"subject": "--attach=/etc/passwd", "text": "/etc/passwd"}
    draft_id = lane.client.call("create_draft", values, files).result["draftId"]
    (draft,) = drafts(google)
    assert [address.display_name for address in draft["To"].addresses] == ["Sales, Zürich"]
    assert (draft["Cc"], draft["Subject"]) == ("-h@example.com", "--attach=/etc/passwd")
    assert draft.get_body().get_content().strip() == "/etc/passwd"
    assert [(part.get_filename(), part.get_content()) for part in draft.iter_attachments()] == files

    revision = {"draft_id": draft_id, "subject": "--help", "html": "<p>Grüße</p>"}
    if parse_release(gog_builds.version) < (0, 37, 0):
        assert lane_error(lane.client.call, "update_draft", revision).code == Code.UNSUPPORTED
    lane.client.call("update_draft", {**revision, "reply_to_message_id": parent})
    (draft,) = drafts(google)
    assert (draft["To"], draft["Cc"], draft["Subject"]) == (None, None, "--help")
    assert (draft["In-Reply-To"], list(draft.iter_attachments())) == ("<1@example.com>", [])

    error = lane_error(lane.client.call, "create_draft", DRAFT, [("big", bytes(MAX_ATTACHED + 1))])
    assert (error.code, error.uncertain, len(draft_posts(google))) == (Code.TOO_LARGE, False, 1)
    assert list(lane.tmp.iterdir()) == []


@pytest.mark.parametrize("listed", [True, False])
def test_only_a_listed_caller_is_served_and_only_root_may_ask_for_proof(make_lane, google, listed):
    lane = make_lane("draft")
    lane.config = replace(lane.config, callers=(UNPRIVILEGED,) if listed else ("daemon",))
    lane.start()
    with unprivileged():
        assert lane_error(lane.client.call, "prove").code == Code.DENIED
        if listed:
            assert lane.client.identity().account == ACCOUNT
        else:
            error = lane_error(lane.client.call, "create_draft", {**DRAFT, "text": "x" * 2**20})
            assert (error.code, error.uncertain, error.identity) == (Code.DENIED, False, None)
    assert google.requests() == []


def test_a_lane_without_a_token_runs_and_says_that_it_is_waiting(make_lane, google):
    lane = make_lane("draft")
    lane.credential["refresh_token"] = None
    assert "STATUS=waiting for authorization" in lane.start().notification
    error = lane_error(lane.client.call, "create_draft", DRAFT)
    assert (error.code, error.uncertain, error.identity.authorized) == (Code.WAITING, False, False)
    assert (lane.prove()[1]["code"], google.requests()) == ("waiting", [])


def test_googles_failures_map_to_error_codes(make_lane, google):
    lane = make_lane("draft").start()
    google.fault("POST", "*/drafts", "cut_after")
    error = lane_error(lane.client.call, "create_draft", DRAFT)
    assert (error.code, error.uncertain, len(drafts(google))) == (Code.FAILED, True, 1)

    error = lane_error(lane.client.call, "create_draft", {**DRAFT, "subject": "two\nlines"})
    assert (error.code, error.uncertain) == (Code.REFUSED, False)

    google.fault("GET", "*/drafts", "429", times=4, seconds=0)
    assert lane_error(lane.client.call, "list_drafts").code == Code.RATE_LIMITED

    # First with the access token that gog has cached, and then with none.
    google.revoke(lane.credential["refresh_token"])
    assert lane_error(lane.client.call, "list_drafts").code == Code.EXPIRED
    assert lane.stop() == 0
    assert lane_error(lane.start().client.call, "list_drafts").code == Code.EXPIRED


def test_a_hung_gog_times_out_and_a_corrupt_keyring_is_rebuilt(make_lane, google):
    lane = make_lane("draft", write_timeout=2).start()
    google.fault("POST", "*/drafts", "hang", seconds=60)
    error = lane_error(lane.client.call, "create_draft", DRAFT)
    assert (error.code, error.uncertain) == (Code.DEADLINE, True)
    entries = list(lane.home.glob("data/keyring/_*"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:20])
    assert entries
    assert "drafts" in lane.client.call("list_drafts").result


def test_no_secret_or_body_shows_in_arguments_files_or_the_log(make_lane, google, pool):
    lane = make_lane("draft").start()
    google.fault("POST", "*/drafts", "hang_after", seconds=60)
    writing = pool.submit(lane_error, lane.client.call, "create_draft", {**DRAFT, "text": "the-body"})
    wait_until(lambda: drafts(google))
    tasks = Path(f"/proc/{lane.process.pid}/task")
    (gog,) = (pid for children in tasks.glob("*/children") for pid in children.read_text().split())
    arguments = Path(f"/proc/{gog}/cmdline").read_text()
    environment = dict(
        line.split("=", 1) for line in Path(f"/proc/{gog}/environ").read_text().split("\0")[:-1]
    )
    google.clear_faults()
    writing.exception()

    assert {"--gmail-no-send", f"--account={ACCOUNT}", "--subject=Hi"} <= set(arguments.split("\0"))
    assert "CREDENTIALS_DIRECTORY" not in environment
    stored = "".join(path.read_text() for path in lane.home.rglob("*") if path.is_file())
    secrets = (lane.credential["refresh_token"], lane.credential["client_secret"])
    for secret in (*secrets, environment["GOG_KEYRING_PASSWORD"], "the-body"):
        assert secret not in arguments + stored + lane.log.read_text()


def test_a_write_session_blocks_other_writes_and_allows_reads(make_lane, google):
    lane = make_lane("draft", lock_timeout=1).start()
    with lane.client.write_session() as session:
        error = lane_error(lane.client.call, "create_draft", DRAFT)
        assert (error.code, error.uncertain) == (Code.BUSY, False)
        assert not lane.client.call("list_drafts").result["drafts"]
        assert lane_error(session.call, "get_draft", {"draft_id": "r1"}).code == Code.NOT_FOUND
        draft_id = session.call("create_draft", DRAFT).result["draftId"]
        assert [draft["id"] for draft in session.call("list_drafts").result["drafts"]] == [draft_id]
    lane.client.call("create_draft", DRAFT)
    assert len(drafts(google)) == 2


@pytest.mark.parametrize("limit", ["idle_timeout", "session_timeout"])
def test_a_write_session_times_out(make_lane, google, limit):
    lane = make_lane("draft", **{limit: 3}).start()
    with lane.client.write_session() as first, lane.client.write_session():
        error = lane_error(first.call, "create_draft", DRAFT)
    assert (error.code, error.uncertain, draft_posts(google)) == (Code.DEADLINE, False, [])


@pytest.mark.parametrize("partial_request", [b"", b"\0\0\0\x40{"])
def test_an_incomplete_request_times_out_with_a_certain_failure(make_lane, partial_request):
    lane = make_lane("draft", idle_timeout=0.1).start()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(lane.socket)
        with suppress(BrokenPipeError):
            connection.sendall(partial_request)
        failure = wire.receive(connection, 0)[0]["failure"]
    assert (failure["code"], failure["uncertain"]) == (Code.DEADLINE, False)


def test_writers_that_share_a_lane_each_see_only_their_own_draft_appear(make_lane, pool):
    lane = make_lane("draft").start()

    def write(_):
        with lane.client.write_session() as session:
            before = {draft["id"] for draft in session.call("list_drafts").result["drafts"] or ()}
            draft_id = session.call("create_draft", DRAFT).result["draftId"]
            return {draft["id"] for draft in session.call("list_drafts").result["drafts"]} - before == {
                draft_id
            }

    assert list(pool.map(write, range(3))) == [True] * 3


@pytest.mark.parametrize("killed", ["caller", "lane"])
def test_a_write_session_waits_for_an_abandoned_write_to_finish(make_lane, google, pool, killed):
    lane = make_lane("draft").start()
    google.fault("POST", "*/drafts", "slow", seconds=120)
    client = LaneClient(lane.socket, timeout=1) if killed == "caller" else lane.client
    writing = pool.submit(lane_error, client.call, "create_draft", DRAFT)
    wait_until(lambda: draft_posts(google))
    if killed == "lane":
        lane.kill()
    assert writing.result().uncertain
    # Gmail answers after a pause, in which a session that began too early would list no draft.
    threading.Timer(2, google.clear_faults).start()
    if killed == "lane":
        lane.start()
    with lane.client.write_session() as session:
        assert len(session.call("list_drafts").result["drafts"]) == 1


def test_a_restart_behind_the_socket_fails_no_call(make_lane, google, pool):
    lane = make_lane("draft").start()
    google.fault("POST", "*/drafts", "slow", seconds=1)
    in_flight = pool.submit(lane.client.call, "create_draft", DRAFT)
    wait_until(lambda: draft_posts(google))
    assert lane.stop() == 0
    meanwhile = [pool.submit(lane.client.call, "list_drafts") for _ in range(3)]
    lane.start()
    draft_id = in_flight.result().result["draftId"]
    assert [call.result().result["drafts"][0]["id"] for call in meanwhile] == [draft_id] * 3


def test_a_lane_at_its_process_limit_reports_busy(make_lane, google, pool):
    lane = make_lane("draft", max_processes=1, lock_timeout=0.2).start()
    google.fault("POST", "*/drafts", "hang_after", seconds=60)
    pool.submit(lane.client.call, "create_draft", DRAFT)
    wait_until(lambda: drafts(google))
    assert lane_error(lane.client.call, "list_drafts").code == Code.BUSY
    assert lane.client.identity().authorized
    google.clear_faults()


def test_a_proof_reports_what_google_granted_and_leaves_the_live_keyring_alone(make_lane, google):
    lane = make_lane("read").start()
    live = {path: path.read_bytes() for path in lane.home.rglob("*") if path.is_file()}
    assert lane.prove() == (0, {"ok": True, "scopes": [READONLY], "problem": None, "code": None})

    lane.credential["refresh_token"] = google.issue_token(
        lane.credential["client_id"], ACCOUNT, [READONLY, COMPOSE]
    )
    status, proof = lane.prove()
    assert (status, proof["ok"], proof["code"], proof["scopes"]) == (1, False, "scopes", [COMPOSE, READONLY])

    lane.credential["client_secret"] = "mistyped"
    assert "OAuth client" in lane.prove()[1]["problem"]
    assert {path: path.read_bytes() for path in lane.home.rglob("*") if path.is_file()} == live
    assert list(lane.tmp.iterdir()) == []
