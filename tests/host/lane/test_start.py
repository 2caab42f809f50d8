"""What a lane checks and does before it says that it is ready."""

import os
import socket
from dataclasses import replace

import pytest

from sendless.host.common import wire
from tests.host.lane.running import CURRENT_USER, RunningLane, StartFailed, pinned_build

pytestmark = pytest.mark.slow


@pytest.fixture
def lane(gog_builds, google):
    lane = RunningLane("draft", gog_builds, google, lock_timeout=0.2)
    yield lane
    lane.close()


def configure(**changes):
    return lambda lane, _: setattr(lane, "config", replace(lane.config, **changes))


def repin(which, **changes):
    return lambda lane, _: configure(**{which: replace(getattr(lane.config, which), **changes)})(lane, _)


def swap_build(which, kind, build):
    """Another build, pinned under its true digest."""
    return lambda lane, builds: configure(**{which: pinned_build(kind, builds[build], builds.version)})(
        lane, builds
    )


def link_home(lane, _):
    lane.home.rmdir()
    lane.home.symlink_to(lane.tmp)


MISCONFIGURATIONS = {
    "another user": (configure(user="daemon"), "must run as daemon"),
    "open home": (lambda lane, _: lane.home.chmod(0o750), "has mode 0750"),
    "missing home": (lambda lane, _: lane.home.rmdir(), "GOG_HOME is not a directory"),
    "linked home": (link_home, "GOG_HOME is not a directory"),
    "missing gog": (repin("gog", path="/nonexistent/gog"), "cannot be opened"),
    "another digest": (repin("gog", sha256="0" * 64), "is pinned"),
    "another enrol digest": (repin("enrol", sha256="0" * 64), "is pinned"),
    "another version": (repin("gog", version="0.99.0"), "0.99.0 is pinned"),
    "stock build": (swap_build("gog", "draft", "stock"), "stock build"),
    "send build": (swap_build("gog", "draft", "send"), 'Its profile is "sendless-send"'),
    "send build, pinned as one": (swap_build("gog", "send", "send"), "not for this kind of lane"),
    "mail build on a send lane": (configure(kind="send"), "not for this kind of lane"),
    "stock enrol build": (swap_build("enrol", "enrol", "stock"), "stock build"),
    "no client id": (lambda lane, _: lane.credential.pop("client_id"), "does not hold a client id"),
    "empty client id": (lambda lane, _: lane.credential.update(client_id=""), "empty"),
}


@pytest.mark.parametrize("name", MISCONFIGURATIONS)
def test_a_failed_check_stops_the_lane_with_one_line_and_no_secret(lane, gog_builds, name):
    misconfigure, expected = MISCONFIGURATIONS[name]
    misconfigure(lane, gog_builds)
    with pytest.raises(StartFailed) as caught:
        lane.start()
    (line,) = str(caught.value).splitlines()
    assert lane.process.returncode == 1
    assert expected in line
    assert lane.credential["client_secret"] not in line
    assert lane.credential["refresh_token"] not in line


def test_a_caller_is_not_left_waiting_for_a_lane_that_cannot_start(lane):
    repin("gog", path="/nonexistent/gog")(lane, None)
    with socket.socket(socket.AF_UNIX) as caller:
        caller.settimeout(20)
        caller.connect(lane.socket)
        with pytest.raises(StartFailed):
            lane.start()
        failure = wire.receive(caller, 0)[0]["failure"]
    assert (failure["code"], failure["uncertain"]) == ("unavailable", False)


def test_each_start_wipes_gog_home_and_follows_no_link(lane, tmp_path):
    (tmp_path / "kept").touch()
    (lane.home / "data").mkdir()
    (lane.home / "data/sa-ops.json").write_text("{}")
    (lane.home / "config").symlink_to(tmp_path)
    lane.start()
    assert not (lane.home / "data/sa-ops.json").exists()
    assert not (lane.home / "config").is_symlink()
    assert (tmp_path / "kept").exists()
    assert "drafts" in lane.client.call("list_drafts").result


def test_a_second_lane_leaves_the_first_ones_keyring_alone(lane):
    first = lane.start().process
    try:
        with pytest.raises(StartFailed, match="another lane"):
            lane.start()
    finally:
        lane.process = first
    assert "drafts" in lane.client.call("list_drafts").result


def test_a_lanes_own_user_cannot_read_its_memory(gog_builds, google):
    with RunningLane(
        "read", gog_builds, google, user="nobody" if os.geteuid() == 0 else CURRENT_USER
    ) as lane:
        assert "labels" in lane.client.call("list_labels").result
        # The kernel gives these files to root when, and only when, a process is not dumpable.
        assert os.stat(f"/proc/{lane.process.pid}/mem").st_uid == 0
        assert os.stat(f"/proc/{lane.process.pid}").st_uid != 0
