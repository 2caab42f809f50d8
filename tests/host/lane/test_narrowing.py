"""A lane narrows the build that it runs, whichever kind of build that is."""

import pytest

from sendless.host.common.executable import Executable
from sendless.host.common.lane_config import Credential
from sendless.host.common.operations import commands_of
from sendless.host.common.wire import Code
from sendless.host.lane import gog
from tests.host.lane.calls import DRAFT, deliver, lane_error

pytestmark = pytest.mark.slow


@pytest.fixture
def keyring(make_lane):
    """An organize lane's, whose token Google would let draft."""
    lane = make_lane("organize")
    build = gog.VerifiedBuild.open(lane.config.gog)
    context = gog.LaneContext(lane.config, Credential(**lane.credential), build, build, lane.environment)
    yield gog.Keyring(context, str(lane.home))
    build.executable.close()


def test_gog_refuses_a_lane_the_commands_of_other_jobs(keyring, google, monkeypatch):
    create = ["gmail", "drafts", "create", "--to=a@example.com", "--subject=Hi", "--body=Hello"]
    for command in (create, ["auth", "list"]):
        error = lane_error(lambda command=command: keyring.call(command, timeout=60))
        assert (error.code, "is not enabled" in error.detail) == (Code.REFUSED, True)
    assert google.requests() == []

    monkeypatch.setattr(gog, "gog_flags", lambda _: ("--json",))
    assert b"draftId" in keyring.call(create, timeout=60).content


def test_enrolling_runs_under_its_own_allow_list(keyring, monkeypatch):
    runs, run = [], Executable.run
    monkeypatch.setattr(
        Executable, "run", lambda self, argv, **more: runs.append(argv) or run(self, argv, **more)
    )
    keyring.scopes()
    assert f"--enable-commands-exact={','.join(commands_of('enrol'))}" in runs[0]


def test_a_lane_with_builds_of_its_own_still_drafts(make_lane, google):
    lane = make_lane("draft", per_lane=True).start()
    created = lane.client.call("create_draft", {**DRAFT, "reply_to_message_id": deliver(google)})
    assert (created.identity.gog_profile, "draftId" in created.result) == ("sendless-draft", True)
