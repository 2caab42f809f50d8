"""What the tools cost, how agents share a mailbox's quota, and what happens when Gmail refuses."""

import re
from types import SimpleNamespace

import pytest

from sendless.host.common.quota import UNITS_PER_MINUTE
from sendless.host.common.wire import LaneError
from sendless.host.gate import ledger_admin
from sendless.host.gate.calls.backoff import WAIT_SECONDS
from sendless.roles.services.lane import RESERVED_UNITS, SEND_UNITS
from tests.host.gate.approval_setup import ApprovalWorld
from tests.host.gate.mailboxes import CODE, STARTER_RULES, inbox, thread, units
from tests.host.gate.running import Refused
from tests.host.gate.world import NOTE, World, drafts_in, letter
from tests.host.lane.running import ACCOUNT


@pytest.fixture
def world():
    with World(rules=STARTER_RULES, labels=["Work"]) as world:
        yield world


def refused_by_gmail(world):
    return [request for request in world.google.requests() if request["status"] in (403, 429)]


def use_up_the_budget(agent, ids):
    """Returns the refusal."""
    with pytest.raises(Refused, match="your share") as caught:  # noqa: PT012
        for message_id in ids:
            agent.call("read", message_id=message_id)
    return str(caught.value)


def test_a_search_is_paid_for_once_and_its_hits_are_then_nearly_free(world):
    ids = inbox(world, 30)
    assert 600 < units(world, "search", query="in:inbox") <= 700
    assert units(world, "search", query="in:inbox") <= 20
    assert units(world, "read", message_id=ids[-3]) <= 25


def test_a_repeated_search_or_read_is_one_batch(world):
    batches, message_id = [], inbox(world, 12)[-1]
    world.found("in:inbox")
    world.lanes["read"].around = lambda path, run: batches.append(path) or run()
    world.found("in:inbox")
    world.call("read", message_id=message_id)
    assert len(batches) == 2


@pytest.mark.parametrize("read_first", [True, False])
def test_the_end_of_a_long_thread_is_read_and_answered_cheaply(world, read_first):
    world.deliver(letter(From=ACCOUNT, To="buyer@example.org", Subject="Earlier"), ["SENT"])
    last = thread(world, [f"Point {number}" for number in range(40)])[-1]
    world.call("search", query="subject:nothing")
    if read_first:
        assert units(world, "read", message_id=last) <= 400
        assert "> Point 38" in world.call("read", message_id=last)["body"]
    # Before a message that has not been read is quoted, it and its thread must be.
    assert units(world, "create_draft", mode="reply", message_id=last, body="Agreed.") <= (
        250 if read_first else 320
    )


def test_one_blocked_message_far_back_in_a_long_thread_still_costs_the_quotation(world):
    last = thread(world, ["Hello", CODE, "Thanks", *["More"] * 37])[-1]
    assert units(world, "read", message_id=last) <= 400
    assert world.call("read", message_id=last)["quoted_text_dropped"]


def test_a_new_draft_does_not_pay_for_the_drafts_that_others_have_made_since_the_last(world):
    world.write("create_draft", **NOTE)
    for number in range(60):
        world.box.create_draft(letter(Subject=f"Draft {number}"))
    assert units(world, "create_draft", **NOTE | {"subject": "Another"}) <= 250


def test_a_search_for_a_duplicate_that_runs_out_of_quota_goes_on_where_it_stopped(world):
    world.google.fault("POST", "*/drafts", "500_after")
    world.google.fault("POST", "*/drafts", "late")
    world.call("create_draft", idempotency_key="k", **NOTE)
    for number in range(150):
        world.box.create_draft(letter(Subject=f"Draft {number}"))
    for _ in range(3):
        world.google.advance(61)
        world.gate.reconcile()
    assert len(world.call("create_draft", idempotency_key="k", **NOTE)["duplicates"]) == 1
    assert refused_by_gmail(world) == []


@pytest.mark.parametrize("archived", [0, 20_000])
def test_a_mornings_triage_fits_in_one_minute_whatever_the_size_of_the_mailbox(world, archived):
    world.google.fill(ACCOUNT, archived)
    world.google.add_label(ACCOUNT, "Work")
    ids, hits, page = inbox(world, 50), [], {}
    with world.spending() as requests:
        while len(hits) < 50:
            answer = world.call("search", query="in:inbox is:unread", max_results=20, **page)
            hits += [hit["message_id"] for hit in answer["messages"]]
            page = {"page_token": answer.get("next_page_token")}
        for message_id in hits:
            world.call("read", message_id=message_id)
            world.write("label", message_id=message_id, add=["Work"])
        for message_id in hits[:10]:
            world.write("create_draft", mode="reply", message_id=message_id, body="Noted.")
    assert (sorted(hits), page, world.waits) == (ids, {"page_token": None}, [])
    assert sum(request["units"] for request in requests) < 5500


def test_a_call_over_the_budget_is_refused_with_the_seconds_to_wait_and_gmail_never_is_asked(world):
    ids = inbox(world, 100)
    seconds = int(re.search(r"Try again in (\d+) seconds", use_up_the_budget(world, ids))[1])
    assert (seconds > WAIT_SECONDS, world.waits) == (True, [])
    world.google.advance(seconds)
    assert world.call("read", message_id=ids[-1])
    assert refused_by_gmail(world) == []


def test_a_call_waits_if_there_will_soon_be_room(world):
    ids = inbox(world, 100)
    use_up_the_budget(world, ids)
    world.google.advance(30)
    assert world.call("read", message_id=ids[-1])
    assert 0 < sum(world.waits) <= WAIT_SECONDS


def test_a_search_that_has_waited_still_gives_a_whole_page(world, monkeypatch):
    monkeypatch.setattr("sendless.host.gate.reading.search.time", SimpleNamespace(monotonic=world.google.now))
    use_up_the_budget(world, inbox(world, 110))
    world.google.advance(20)
    hits = world.call("search", query="in:inbox")["messages"]
    assert (sum("Snippet" in hit["summary"] for hit in hits), sum(world.waits) > 30) == (10, True)


def test_a_search_through_much_blocked_mail_stops_at_the_budget_and_goes_on_later(world):
    wanted = world.deliver(letter())
    for _ in range(120):
        world.deliver(letter(CODE))
    first = world.call("search", query="in:inbox")
    assert (first["messages"], "Try again in" in first["problem"]) == ([], True)
    world.google.advance(61)
    assert world.found("in:inbox", page_token=first["next_page_token"]) == [wanted]


def test_one_agent_cannot_starve_another():
    with World(agents=("assistant", "other")) as world:
        ids = inbox(world, 100)
        use_up_the_budget(world, ids)
        other = world.agent("other")
        assert len(other.found("in:inbox")) == 10
        assert other.write("create_draft", **NOTE)["proved"]
        assert (world.waits, refused_by_gmail(world)) == ([], [])


def test_an_agent_that_shares_a_budget_with_no_part_of_its_own_would_be_starved():
    with World() as world:
        use_up_the_budget(world, inbox(world, 100))
        assert "your share" in world.agent("other").refusal("search", query="in:inbox")


def test_an_agent_cannot_starve_an_approver(monkeypatch):
    monkeypatch.setattr("tests.host.gate.world.BUDGET", UNITS_PER_MINUTE - RESERVED_UNITS - SEND_UNITS)
    with ApprovalWorld() as office:
        office.asked_to_send(**NOTE)
        use_up_the_budget(office, inbox(office, 100))
        assert office.approve(office.waiting()[0])["state"] == "sent"


def test_an_approver_for_whom_no_units_are_kept_would_be_starved(monkeypatch):
    monkeypatch.setattr("tests.host.gate.world.BUDGET", UNITS_PER_MINUTE)
    with ApprovalWorld() as office:
        office.asked_to_send(**NOTE)
        use_up_the_budget(office, inbox(office, 100))
        with pytest.raises(LaneError, match="limiting the rate"):
            office.packet()


def test_a_draft_that_begins_on_the_last_units_is_still_proved(world):
    world.lanes["read"].server._budget.record("assistant", 5700 - 10)
    assert world.write("create_draft", **NOTE)["proved"]
    assert "your share" in world.refusal("create_draft", idempotency_key="next", **NOTE)
    assert (len(world.writes()), ledger_admin.held(world.ledger)) == (1, [])


@pytest.mark.parametrize("fault", ["403", "429"])
def test_a_read_backs_off_with_jitter_and_repeats_only_the_part_that_was_refused(world, fault):
    ids = inbox(world, 3)
    world.google.fault("GET", f"*/messages/{ids[0]}", fault, times=3)
    assert units(world, "search", query="in:inbox") < 200
    assert [*map(int, world.waits)] == [1, 2, 4]
    assert len({seconds % 1 for seconds in world.waits}) == 3


def test_a_read_gives_up_after_three_retries_and_keeps_what_it_has_paid_for(world):
    ids = inbox(world, 5)
    world.google.fault("GET", f"*/messages/{ids[-2]}", "403", times=4)  # the first that Gmail lists
    assert "Try again in 60 seconds" in world.refusal("search", query="in:inbox")
    assert units(world, "search", query="in:inbox") < 160


@pytest.mark.parametrize("seconds", [5, 50])
def test_gmails_own_retry_after_is_waited_for_or_passed_on(world, seconds):
    world.google.fault("GET", "*/messages", "429", seconds=seconds)
    result = world.gate.call("search", {"query": "in:inbox"})
    assert ("Try again in 50 seconds" in result.text, int(sum(world.waits))) == (
        (True, 0) if seconds == 50 else (False, 5)
    )


def test_reading_a_draft_back_through_gog_backs_off_too(world):
    world.google.fault("GET", "*/messages/*", "403", times=2)
    assert world.write("create_draft", **NOTE)["proved"]
    assert len(world.waits) == 2


@pytest.mark.parametrize("fault", ["400", "403", "413", "429", "dailyLimitExceeded"])
@pytest.mark.parametrize(
    ("tool", "path"), [("create_draft", "*/drafts"), ("update_draft", "*/drafts/*"), ("archive", "*/modify")]
)
def test_a_write_that_gmail_refused_is_not_held_and_can_be_made_again(world, tool, path, fault):
    arguments = {
        "create_draft": lambda: NOTE,
        "update_draft": lambda: {"draft_id": world.write("create_draft", **NOTE)["draft_id"], "body": "New."},
        "archive": lambda: {"message_id": world.deliver(letter())},
    }[tool]()
    world.google.fault("P*", path, fault, times=4)
    assert "Nothing was written" in world.refusal(tool, idempotency_key="k", **arguments)
    assert ledger_admin.held(world.ledger) == []
    world.google.clear_faults()
    assert world.call(tool, idempotency_key="k", **arguments)["proved"]
    assert len(drafts_in(world.google)) == (tool != "archive")


def test_a_send_that_gmail_refused_is_not_held_and_can_be_approved_again(office):
    office.asked_to_send(**NOTE)
    office.google.fault("POST", "*/drafts/send", "403")
    assert office.approve(office.waiting()[0])["state"] == "not_sent"
    assert (office.approve(office.waiting()[0])["state"], len(office.sent())) == ("sent", 1)


def test_a_refusal_that_follows_a_server_error_is_not_taken_for_a_plain_one(world):
    for fault in ("500_after", "403", "late"):
        world.google.fault("POST", "*/drafts", fault)
    assert "is held" in world.refusal("create_draft", idempotency_key="k", **NOTE)
    assert len(drafts_in(world.google)) == 1


@pytest.mark.parametrize("tool", ["search", "list_drafts"])
@pytest.mark.parametrize(
    ("path", "fault", "words"),
    [
        ("/gmail/*", "dailyLimitExceeded", "for the day"),
        ("/gmail/*", "domainPolicy", "does not let apps use Gmail"),
        ("/token", "deleted_client", "has been deleted"),
        ("/token", "admin_policy_enforced", "must trust the OAuth client"),
    ],
)
def test_a_refusal_that_no_retry_cures_is_explained_at_once(world, tool, path, fault, words):
    world.google.fault("*", path, fault, times=99)
    refusal = world.refusal(tool, **({"query": "in:inbox"} if tool == "search" else {}))
    assert (words in refusal, "Try again" in refusal, world.waits) == (True, False, [])
