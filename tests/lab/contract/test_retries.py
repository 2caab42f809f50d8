"""gog retries writes, and has no option to turn that off."""

import pytest

from tests.lab.contract.driver import DRAFT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("fault", "times", "code", "statuses", "drafts"),
    [
        ("cut_before", 1, 1, [None], 0),
        ("cut_after", 1, 1, [None], 1),
        ("500_before", 1, 0, [500, 200], 1),
        ("500_after", 1, 0, [500, 200], 2),
        ("500_after", 9, 8, [500, 500], 2),
        ("429", 3, 0, [429, 429, 429, 200], 1),
        ("429", 9, 7, [429, 429, 429, 429], 0),
    ],
)
def test_an_exit_code_does_not_tell_how_many_drafts_were_made(gog, fault, times, code, statuses, drafts):
    gog.enrol("draft")
    gog.google.fault("POST", "*/drafts", fault, times, seconds=0)
    assert gog("draft", *DRAFT).code == code
    assert gog.statuses("POST", "/drafts") == statuses
    assert len(gog.stored("drafts")) == drafts


def test_a_retried_send_exits_5_and_sends_only_once(gog):
    gog.enrol("send")
    draft = gog.mailbox.create_draft(b"To: buyer@example.org\r\n\r\nHello")
    gog.google.fault("POST", "*/drafts/send", "500_after")
    assert gog("send", "gmail", "drafts", "send", "--", draft).failed(5, "404 notFound")
    assert len(gog.stored("sent")) == 1


def test_a_read_is_retried_when_a_reused_connection_is_cut(gog):
    gog.enrol("read")
    message = gog.receive()
    gog.google.fault("GET", "*/labels", "cut_before")
    [row] = gog("read", "gmail", "messages", "search", "--", "invoice").json["messages"]
    assert row["id"] == message
    assert gog.statuses("GET", "/labels") == [None, 200]


def test_a_search_fails_when_one_hit_cannot_be_fetched(gog):
    gog.enrol("read")
    gog.receive()
    gog.google.fault("GET", f"*/messages/{gog.receive()}", "429", times=9, seconds=0)
    assert gog("read", "gmail", "messages", "search", "--", "invoice").failed(7)


def test_a_draft_is_made_although_the_send_as_list_cannot_be_read(gog):
    gog.enrol("draft")
    gog.google.fault("GET", "*/sendAs", "cut_before")
    assert gog("draft", *DRAFT).code == 0
    assert [draft["From"] for draft in gog.stored("drafts")] == ["ops@example.com"]
