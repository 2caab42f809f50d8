"""The send lane sends exactly what a person approved, at most once."""

import pwd
import re
import threading
import time
from base64 import urlsafe_b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from sendless.host.common import locks
from sendless.host.common.wire import LaneError
from sendless.host.renderer.client import Renderer
from sendless.host.renderer.mime_results import Examination
from sendless.host.review import delivery
from sendless.host.send import runner
from sendless.ssh.bundle import import_closure
from tests.host.gate.approval_setup import MY_UID
from tests.host.gate.running import Refused
from tests.host.gate.world import NOTE, SECOND_APPROVER, letter
from tests.host.lane.running import ACCOUNT, CURRENT_USER
from tests.host.renderer.test_mime import nested

ALL_FIELDS = {"cc": ["cc@example.org"], "bcc": ["bcc@example.org"], "attachments": ["terms.txt"]}


class Killed(BaseException):
    pass


@pytest.fixture
def item(office):
    (office.outbox / "terms.txt").write_text("Terms")
    return office.asked_to_send(**ALL_FIELDS)


def raw(item):
    return urlsafe_b64decode(item["raw"] + "==")


def edit_in_gmail(office, old, new):
    [draft] = office.google.mail(ACCOUNT)["drafts"]
    assert old in raw(draft)
    office.google.edit_draft(ACCOUNT, draft["id"], raw(draft).replace(old, new))


def before_the_send(office, action):
    def around(arguments, run):
        if arguments[:3] == ["gmail", "drafts", "send"]:
            action()
        return run()

    office.runner.around = around


def test_a_request_sends_nothing_and_an_approval_sends_it_once_with_a_proof(office, item):
    assert office.sent() == []
    packet = office.packet()
    assert packet["recipients"] == ["bcc@example.org", "buyer@example.org", "cc@example.org"]
    receipt = delivery.send(item, packet)
    assert (receipt["state"], receipt["proved"]) == ("sent", True)
    assert [each["id"] for each in office.sent()] == [receipt["message_id"]]
    redeemed = office.call("redeem_approval", approval_id=item["id"])
    assert (redeemed["status"], redeemed["approver"], redeemed["digest"]) == (
        "sent",
        CURRENT_USER,
        packet["digest"],
    )
    with pytest.raises(LaneError, match="has been used"):
        office.at_the_lane("send_draft", **packet)
    assert len(office.sent()) == 1


@pytest.mark.parametrize("mode", ["reply", "reply_all", "forward"])
def test_replies_and_forwards_are_sent_and_verified(office, mode):
    message_id = office.deliver(letter(files=[("a.bin", b"a")]))
    item = office.asked_to_send(mode=mode, message_id=message_id, subject=None)
    assert (office.approve(item)["proved"], len(office.sent())) == (True, 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"buyer@", b"thief@"),
        (b"Cc: cc@", b"Cc: xx@"),
        (b"bcc@", b"xxx@"),
        (b"From: ops@", b"From: ceo@"),
        (b"Subject: Quote", b"Subject: Quota"),
        (b"promised.", b"promised!"),
        (b"VGVybXM=", b"VGVybXo="),
    ],
    ids=["recipient", "cc", "bcc", "identity", "subject", "body byte", "attachment"],
)
def test_any_change_to_the_draft_stops_the_send(office, item, old, new):
    packet = office.packet()
    edit_in_gmail(office, old, new)
    assert delivery.send(item, packet)["state"] == "not_sent"
    assert office.sent() == []


def test_moving_the_draft_to_another_thread_stops_the_send(office, item):
    packet = office.packet()
    office.box.draft(packet["draft_id"]).thread_id = office.box.message(office.deliver(letter())).thread_id
    assert (delivery.send(item, packet)["state"], office.sent()) == ("not_sent", [])


@pytest.mark.parametrize(
    "change",
    [
        {"account": "other@example.com"},
        {"draft_id": "r-other"},
        {"digest": "0" * 64},
        {"recipients": ["buyer@example.org"]},
        {"approver": SECOND_APPROVER.pw_name},
        {"expires": 4_000_000_000},
        {"key": "0" * 32},
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_change_to_the_packet_stops_the_send(office, item, change):
    packet = office.packet()
    with pytest.raises(LaneError, match="nothing was sent"):
        office.at_the_lane("send_draft", **packet | change)
    assert office.sent() == []
    assert office.at_the_lane("send_draft", **packet)["state"] == "sent"


def test_a_packet_is_refused_for_another_approver_and_after_it_expires(office, item, monkeypatch):
    with pytest.raises(LaneError, match="another approver's"):
        office.at_the_lane("send_draft", SECOND_APPROVER.pw_uid, **office.packet())
    with pytest.raises(LaneError, match="Only an approver"):
        office.packet(uid=pwd.getpwnam("bin").pw_uid)
    monkeypatch.setattr(runner, "PACKET_LIFETIME_SECONDS", -1)
    with pytest.raises(LaneError, match="has expired"):
        office.at_the_lane("send_draft", **office.packet())
    assert office.sent() == []


def test_an_agent_cannot_ask_to_send_what_is_not_its_own_untouched_draft(office, item):
    edit_in_gmail(office, b"promised", b"retracted")
    assert "edited" in office.refusal("request_send", draft_id=office.receipt["draft_id"])
    assert "not a draft that you made" in office.refusal("request_send", draft_id="r-other")


@pytest.mark.parametrize(("locked", "state"), [(True, "sent"), (False, "altered")])
def test_the_drafts_lock_keeps_an_update_out_between_the_check_and_the_send(
    office, item, locked, state, monkeypatch
):
    blocked_or_done, acquire = threading.Event(), locks.acquire

    def acquire_and_report(file, timeout, *mode):
        if acquire(file, 0, *mode):
            return True
        blocked_or_done.set()
        return acquire(file, timeout, *mode)

    def update():
        with suppress(Refused):
            office.write("update_draft", draft_id=office.receipt["draft_id"], body="Swapped.")
        blocked_or_done.set()

    monkeypatch.setattr(locks, "acquire", acquire_and_report)
    if not locked:
        office.runner.server._lock = None
    updater = threading.Thread(target=update)
    before_the_send(office, lambda: (updater.start(), blocked_or_done.wait(60)))
    assert office.approve(item)["state"] == state
    updater.join()
    assert (b"Swapped." in raw(office.sent()[0])) is not locked


def test_an_edit_in_gmail_between_the_check_and_the_send_is_reported_as_altered(office, item):
    before_the_send(office, lambda: edit_in_gmail(office, b"bcc@", b"xxx@"))
    receipt = office.approve(item)
    assert receipt["state"] == "altered"
    assert receipt["reason"].endswith("in: bcc.")


def test_two_approvers_at_once_send_one_mail(office, item):
    def send(uid, packet):
        with suppress(LaneError):
            return office.at_the_lane("send_draft", uid, **packet)["state"]

    uids = [MY_UID, SECOND_APPROVER.pw_uid]
    before_the_send(office, lambda: time.sleep(0.1))
    with ThreadPoolExecutor() as pool:
        states = list(pool.map(send, uids, [office.packet(uid) for uid in uids]))
    assert (sorted(states, key=str), len(office.sent())) == ([None, "sent"], 1)


@pytest.mark.parametrize(
    ("fault", "state"), [("cut_after", "sent"), ("500_after", "sent"), ("cut_before", "held")]
)
def test_an_unclear_answer_is_reconciled_against_sent_and_never_retried(office, item, fault, state):
    office.google.fault("POST", "*/drafts/send", fault)
    assert office.approve(item)["state"] == state
    assert len(office.sent()) == (state == "sent")
    if state == "held":
        with pytest.raises(LaneError, match="already, and it is held"):
            office.at_the_lane("send_draft", **office.packet())
        [held] = office.waiting()
        assert delivery.resume(held)["state"] == "held"
        office.at_the_lane("settle", key=held["outcome"]["packet"]["key"], sent=False)
        assert delivery.resume(held)["state"] == "not_sent"
        assert (office.approve(office.waiting()[0])["state"], len(office.sent())) == ("sent", 1)


def test_a_kill_at_any_step_sends_at_most_once_and_ends_in_a_receipt_or_a_hold(office):
    server, record, final_states = office.runner.server, office.runner.server._ledger.record, set()
    for step in count():
        office.google.advance(15)  # no person sends as fast as this loop does
        office.asked_to_send(**NOTE | {"subject": f"Step {step}"})
        packet, steps, before = office.packet(), count(), len(office.sent())

        def killable(work, step=step, steps=steps):
            if next(steps) == step:
                raise Killed
            result = work()
            if next(steps) == step:
                raise Killed
            return result

        office.runner.around = lambda _, run, killable=killable: killable(run)
        server._ledger.record = lambda *a, killable=killable, **k: killable(lambda: record(*a, **k))
        with suppress(Killed):
            office.at_the_lane("send_draft", MY_UID, **packet)
            break
        office.runner.around, server._ledger.record = lambda _, run: run(), record
        state = office.at_the_lane("outcome", key=packet["key"])["state"]
        with pytest.raises(LaneError, match="has been used"):
            office.at_the_lane("send_draft", **packet)
        assert len(office.sent()) - before == (state == "sent")
        final_states.add(state)
    assert step >= 12
    assert final_states == {"not_sent", "held", "sent"}


def offers(office):
    return office.runner.server._ledger._select("state = 'offered'")


def test_a_subject_that_does_not_decode_is_sent_and_proved(office, item):
    edit_in_gmail(office, b"Subject: Quote", b"Subject: =?utf-8?b?A?=")
    assert office.approve(item)["proved"]


def test_a_draft_over_a_limit_is_refused_and_gets_no_packet(office, item):
    office.google.edit_draft(ACCOUNT, office.receipt["draft_id"], nested(17))
    with pytest.raises(LaneError, match="refuses this draft: its parts are nested more than 16 deep"):
        office.packet()
    assert offers(office) == []


def test_a_fingerprint_with_parts_missing_gets_no_packet(office, item, monkeypatch):
    monkeypatch.setattr(Renderer, "call", lambda *_, **__: Examination(["buyer@example.org"], {}))
    with pytest.raises(LaneError, match="refuses this draft"):
        office.packet()


def test_odd_messages_in_sent_do_not_block_reconciling(office, item):
    def around(arguments, run):
        try:
            return run()
        finally:
            if arguments[:3] == ["gmail", "drafts", "send"]:
                office.google.advance(5)
                for odd in (nested(17), b"Subject: =?utf-8?b?A?=\r\n\r\n"):
                    office.deliver(odd, ["SENT"])

    office.runner.around = around
    office.google.fault("POST", "*/drafts/send", "cut_after")
    assert office.approve(item)["proved"]


def test_with_the_renderer_down_there_is_no_offer(office, item):
    office.stop_renderer()
    with pytest.raises(LaneError, match="The renderer did not answer"):
        office.packet()
    assert offers(office) == []


@pytest.mark.parametrize("fault", [None, "cut_after"])
def test_a_send_stays_held_for_as_long_as_the_renderer_is_down(office, item, fault):
    if fault:
        office.google.fault("POST", "*/drafts/send", fault)
    packet = office.packet()
    office.stop_renderer()
    assert delivery.send(item, packet)["state"] == "held"
    for sent in (False, True):
        with pytest.raises(LaneError, match="The renderer did not answer"):
            office.at_the_lane("settle", key=packet["key"], sent=sent)
    assert office.at_the_lane("outcome", key=packet["key"])["state"] == "held"
    office.start_renderer()
    assert (office.at_the_lane("outcome", key=packet["key"])["proved"], len(office.sent())) == (True, 1)


def test_the_lane_imports_no_parser():
    modules = import_closure("sendless.host.send.main")
    assert [name for name, source in modules.items() if re.search(r"(?m)^(from|import) email", source)] == []
