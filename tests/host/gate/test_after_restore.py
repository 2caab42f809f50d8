"""A gate whose stores are those of a backup, while Gmail has what the agent did after it."""

import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from sendless.host.common.stores import Store
from sendless.host.gate import ledger_admin
from sendless.host.gate.store import approvals, gaps
from sendless.host.review import delivery
from sendless.host.root.backup.install import MergeSends
from sendless.host.send import ledger as sends
from tests.host.gate.running import Refused
from tests.host.gate.world import NOTE, drafts_in, letter
from tests.host.lane.running import ACCOUNT

HELD = "is held: it may have reached Gmail.*restored from a backup.*wrote nothing"


def connected(path):
    return closing(sqlite3.connect(path, isolation_level=None))


@contextmanager
def lost(world, *, guarded=True):
    """The stores lose what happens in the block. Unless `guarded`, the old files are simply put back."""
    state, copy, since = Path(world.config.state), world.folder / "copy", world.google.now()
    paths = [state / "ledger.sqlite", state / "approvals.sqlite", *world.folder.glob("team/sends.sqlite")]
    copy.mkdir(exist_ok=True)
    copies = [shutil.copy(path, copy) for path in paths]
    yield
    for path, saved in zip(paths, copies, strict=True):
        shutil.move(shutil.copy(saved, f"{saved}.new"), path)
    if guarded:
        with connected(paths[0]) as ledger, connected(paths[1]) as queue:
            gaps.record_gap(ledger, "backup", ["team"], since, world.google.now())
            approved = approvals.expire_open_requests(queue)
        for path in paths[2:]:
            with connected(copies[2]) as db:
                rows = sends.rows_to_restore(db, approved)
            path.unlink()
            sends.SCHEMA.create(path)
            MergeSends(Store("", "", "", str(path.parent), sends.SCHEMA, ""))._insert(rows)
    world.configure()


def create(world, key="k", **changes):
    return world.call("create_draft", idempotency_key=key, **{**NOTE, **changes})


def gap_requests(requests):
    return [each for each in requests if "after" in str(each)]


def test_without_the_gap_a_lost_key_writes_a_second_draft(world):
    with lost(world, guarded=False):
        create(world)
    create(world)
    assert len(drafts_in(world.google)) == 2


@pytest.mark.parametrize("subject", ["Quote", "Prix  spécial – 見積 =?x?="])
@pytest.mark.parametrize("since_then", ["nothing", "sent", "edited"])
def test_a_lost_key_is_held_and_writes_nothing(world, since_then, subject):
    with lost(world):
        draft_id = create(world, subject=subject)["draft_id"]
    if since_then == "sent":
        world.box.send_draft(draft_id)
    elif since_then == "edited":
        world.google.edit_draft(ACCOUNT, draft_id, letter("Better.", To="Buyer@example.org", Subject=subject))

    for _ in range(2):
        with pytest.raises(Refused, match=HELD):
            create(world, subject=subject, body="In other words.")
    world.gate.reconcile()
    [held] = ledger_admin.held(world.ledger)
    assert (len(world.writes()), len(held["resembles"])) == (1, 1)


def test_a_reply_is_held_by_its_thread_and_other_mail_is_not(world):
    reply = {"mode": "reply", "message_id": world.deliver(letter()), "body": "Noted."}
    old = create(world, "old", subject="Before")
    with lost(world):
        world.call("create_draft", idempotency_key="k", cc=["boss@example.org"], **reply)

    with pytest.raises(Refused, match=HELD):
        world.call("create_draft", idempotency_key="k", **reply)
    assert create(world, "old", subject="Before") == old
    assert create(world, "like a known draft", subject="Before")["proved"]
    assert create(world, "elsewhere", to=["other@example.org"], subject="Re: Quote")["proved"]


@pytest.mark.parametrize("outcome", ["written", "not-written"])
def test_an_operator_releases_one_key_or_says_whose_the_mail_is(world, outcome):
    with lost(world):
        create(world)
    with pytest.raises(Refused, match=HELD):
        create(world)
    ledger_admin.settle(world.ledger, 1, outcome, "")

    assert create(world)["proved"] is (outcome == "not-written")
    if outcome == "written":
        assert create(world, "another")["proved"]
    else:
        with pytest.raises(Refused, match=HELD):
            create(world, "another")


def test_gmail_is_asked_about_a_gap_once_and_never_without_one(world):
    with world.spending() as before:
        create(world, "a")
    with lost(world):
        pass
    with world.spending() as first:
        create(world, "b")
    with world.spending() as second:
        create(world, "c")
    assert [len(gap_requests(each)) for each in (before, first, second)] == [0, 2, 0]


def test_a_gap_too_large_for_the_quota_is_read_over_several_calls_with_nothing_written(world):
    with lost(world):
        create(world)
        for number in range(700):
            world.box.send(letter(Subject=f"Other {number}"))
    answers = []
    while not any("is held" in answer for answer in answers):
        answers.append(world.refusal("create_draft", idempotency_key="k", **NOTE))
        world.google.advance(60)
        assert len(answers) < 10
    assert (len(answers) > 1, len(world.writes())) == (True, 1)


def test_a_gap_is_watched_for_a_month_from_the_first_draft_and_survives_another_restore(world):
    with lost(world):
        create(world)
    world.google.advance(2 * gaps.WATCH_SECONDS)
    with lost(world):
        pass
    with pytest.raises(Refused, match=HELD):
        create(world)
    world.google.advance(gaps.WATCH_SECONDS + 1)
    assert create(world, "later", body="Another.")["proved"]


def test_a_draft_that_was_updated_in_the_gap_is_left_to_a_person(world):
    update = {"idempotency_key": "u", "draft_id": create(world)["draft_id"], "body": "Changed."}
    with lost(world):
        world.call("update_draft", **update)
    assert world.refusal("update_draft", **update)
    assert len(world.writes()) == 2


@pytest.mark.parametrize("guarded", [True, False])
def test_an_approval_that_was_spent_in_the_gap_is_not_revived(office, guarded):
    message_id = office.deliver(letter())
    approval_id = office.write("trash", message_id=message_id)["approval_id"]
    office.waiting()[0].call_gate("decide", verdict="approve")
    office.call("escalate", kind="other", reason="Look.")
    with lost(office, guarded=guarded):
        office.call("redeem_approval", approval_id=approval_id)
    office.box.modify([office.box.message(message_id)], ["INBOX"], ["TRASH"])

    answer = office.call("redeem_approval", approval_id=approval_id)
    assert ("may have been carried out" in answer.get("meaning", "")) is guarded
    assert ("TRASH" in office.box.message(message_id).labels) is not guarded
    assert [item["kind"] for item in office.waiting()] == ["escalation"]


def test_a_send_that_was_under_way_is_held_until_gmail_shows_its_outcome(office):
    item, unused, packet = office.asked_to_send(), office.packet(), office.packet()
    item.call_gate("decide", verdict="approve", packet=packet)
    with lost(office):
        office.at_the_lane("send_draft", **packet)

    ledger = sends.Ledger(str(office.folder / "team"))
    assert (ledger.find(unused["key"]), ledger.find(packet["key"]).state) == (None, "held")
    assert (delivery.resume(office.waiting()[0])["state"], len(office.sent())) == ("sent", 1)
