"""What gog makes of Google's refusals, and what the lane then concludes from its exit code and its log."""

import pytest

from sendless.host.common.executable import ProcessResult
from sendless.host.common.lane_config import LaneConfig
from sendless.host.lane.failures import may_have_replayed, to_lane_error
from tests.lab.contract.driver import ACCOUNT, DRAFT, PASSPHRASE

pytestmark = pytest.mark.slow

CONFIG = LaneConfig("team", "draft", ACCOUNT, "team", "lane", "/home", None, None, ())


def lane_error(result):
    return to_lane_error(ProcessResult(result.code, b"", result.stderr), CONFIG, writes=True)


@pytest.mark.parametrize(
    ("path", "fault", "code", "words"),
    [
        ("*/drafts", "400", 1, "as invalid"),
        ("*/drafts", "413", 1, "too large"),
        ("*/drafts", "403", 7, "limiting the rate"),
        ("*/drafts", "429", 7, "limiting the rate"),
        ("*/drafts", "dailyLimitExceeded", 7, "for the day"),
        ("*/drafts", "domainPolicy", 6, "does not let apps use Gmail"),
        ("/token", "deleted_client", 1, "has been deleted"),
        ("/token", "admin_policy_enforced", 1, "must trust"),
    ],
)
def test_a_plain_refusal_has_its_exit_code_and_is_certain(gog, path, fault, code, words):
    gog.enrol("draft")
    gog.google.fault("POST", path, fault, times=99, seconds=0)
    result = gog("draft", "--verbose", *DRAFT)
    error = lane_error(result)
    assert (result.code, words in error.message, error.uncertain, gog.stored("drafts")) == (
        code,
        True,
        False,
        [],
    )


def test_gog_does_not_retry_when_the_quota_is_used_up(gog):
    gog.enrol("draft")
    gog.google.set_quota(ACCOUNT, 10)
    assert gog("draft", *DRAFT).failed(7, "403 rateLimitExceeded")
    assert gog.statuses("POST", "/drafts") == [403]


def test_a_refusal_of_a_replay_is_uncertain_because_the_first_try_was_written(gog):
    gog.enrol("draft")
    for fault in ("500_after", "403"):
        gog.google.fault("POST", "*/drafts", fault)
    result = gog("draft", "--verbose", *DRAFT)
    assert (result.code, lane_error(result).uncertain, len(gog.stored("drafts"))) == (7, True, 1)


@pytest.mark.parametrize(("fault", "replayed"), [("429", False), ("500_after", True)])
def test_the_log_shows_a_replay_and_no_secret_or_mail(gog, fault, replayed):
    token = gog.enrol("draft")
    gog.google.fault("POST", "*/drafts", fault, seconds=0)
    result = gog("draft", "--verbose", *DRAFT)
    assert (result.code, may_have_replayed(result.stderr), len(gog.stored("drafts"))) == (
        0,
        replayed,
        1 + replayed,
    )
    for text in (
        token,
        gog.client["installed"]["client_secret"],
        PASSPHRASE,
        "ya29.",
        "Offer",
        "Hello",
        "buyer",
    ):
        assert text not in result.stderr


def test_a_search_fails_whole_when_a_hit_has_gone(gog):
    gog.enrol("read")
    gog.receive()
    gog.google.fault("GET", f"*/messages/{gog.receive()}", "vanish")
    assert gog("read", "gmail", "messages", "search", "--", "invoice").failed(5)


def test_a_search_narrows_a_negated_query_to_its_opposite(gog):
    gog.enrol("read")
    gog.mailbox.modify([gog.mailbox.message(gog.receive())], remove=["UNREAD"])
    assert len(list(gog.mailbox.search("NOT is:unread"))) == 1
    assert gog("read", "gmail", "messages", "search", "--", "NOT is:unread").json["messages"] == []
