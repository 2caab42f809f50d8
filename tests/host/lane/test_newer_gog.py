"""A lane on stand-ins that behave as gog's notes say its releases after 0.37 do."""

import pytest

from sendless.host.common import probe
from sendless.host.common.wire import Code
from sendless.lab.gog.builds import write_stand_ins
from tests.host.lane.calls import DRAFT, lane_error
from tests.host.lane.running import pinned_build
from tests.host.lane.test_lane import drafts

pytestmark = pytest.mark.slow

COPIED = {**DRAFT, "cc": ["copy@example.com"]}


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    return write_stand_ins(tmp_path_factory.mktemp("builds"), "0.50.1")


def test_the_newest_build_passes_its_probe(newest):
    build = pinned_build("mail", newest["mail"], newest.version)
    with probe.open_build(build) as run:
        assert probe.faults(build, probe.observe("mail", run)) == []


def test_the_newest_build_drafts_and_fails_closed_if_it_will_not_clear_a_field(make_lane, google, newest):
    call = make_lane("draft", newest).start().client.call
    update = {"draft_id": call("create_draft", COPIED, [("a,b.txt", b"1")]).result["draftId"]}
    assert [part.get_filename() for part in drafts(google)[0].iter_attachments()] == ["a,b.txt"]
    update |= {"already_empty": ["bcc"]}
    call("update_draft", {**COPIED, **update, "subject": "Second"})

    error = lane_error(call, "update_draft", {**DRAFT, **update, "subject": "Third"})
    assert (error.code, error.uncertain) == (Code.REFUSED, False)
    assert "unable to empty a draft's Cc. Make a new draft." in error.message
    assert [(draft["Subject"], draft["Cc"]) for draft in drafts(google)] == [("Second", "copy@example.com")]


def test_the_newest_builds_errors_are_understood(make_lane, google, newest):
    lane = make_lane("draft", newest)
    lane.credential["refresh_token"] = "1//dead"
    error = lane_error(lane.start().client.call, "create_draft", DRAFT)
    assert (error.code, error.uncertain) == (Code.EXPIRED, False)
