"""Repeated calls and held attempts, one case at a time. test_fault_injection.py combines them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sendless.host.common.refusal import Refusal
from sendless.host.gate import ledger_admin
from tests.host.gate.running import Refused
from tests.host.gate.world import NOTE, drafts_in, letter, text_of
from tests.host.lane.running import ACCOUNT


def create(world, key="k", **changes):
    return world.call("create_draft", idempotency_key=key, **{**NOTE, **changes})


def make_held_attempt(world, *faults):
    for fault in faults:
        world.google.fault("POST", "*/drafts", fault)
    with pytest.raises(Refused, match="is held: it may have reached Gmail"):
        create(world)
    [attempt] = ledger_admin.held(world.ledger)
    return attempt


def test_a_repeat_gets_the_stored_receipt_even_after_a_restart_and_with_google_down(world):
    first = create(world, to=["a@example.org", "b@example.org"])
    world.configure()
    calls = len(world.google.requests())

    assert create(world, to=["B@example.org", "a@example.org"], body=NOTE["body"] + "\r\n", cc=[]) == first
    assert len(world.google.requests()) == calls


@pytest.mark.parametrize("change", [{"body": "Other."}, {"bcc": ["a@example.org"]}, {"body_format": "html"}])
def test_the_same_key_with_another_payload_is_refused(world, change):
    create(world)

    with pytest.raises(Refused, match="already used for something else"):
        create(world, **change)
    assert len(world.writes()) == 1


def test_a_changed_file_is_another_payload_and_a_deleted_one_is_not(world):
    file = world.outbox / "a.txt"
    file.write_text("one")
    first = create(world, attachments=["a.txt"])

    file.write_text("two")
    with pytest.raises(Refused, match="already used for something else"):
        create(world, attachments=["a.txt"])
    file.unlink()
    assert create(world, attachments=["a.txt"]) == first


def test_concurrent_repeats_make_one_draft(world):
    with ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(lambda _: create(world), range(4)))

    assert receipts == [receipts[0]] * 4
    assert len(world.writes()) == 1


def test_creates_updates_and_changes_have_keys_of_their_own(world):
    made = create(world)
    world.call("update_draft", idempotency_key="k", draft_id=made["draft_id"], body="Revised.")
    world.call("archive", idempotency_key="k", message_id=world.deliver(letter()))

    assert world.sql("SELECT kind, state FROM attempts") == [
        (kind, "done") for kind in ("create", "update", "change")
    ]


def test_the_intent_is_on_disk_before_gog_runs(world):
    seen = []

    def look(arguments, run):
        seen.extend(world.sql("SELECT key, state FROM attempts") if "create" in arguments else ())
        return run()

    world.lanes["draft"].around = look
    create(world)

    assert seen == [("k", "held")]


def test_a_lost_answer_is_reconciled_without_claiming_an_older_identical_draft(world):
    older = world.box.create_draft(letter(NOTE["body"], From=ACCOUNT, To="buyer@example.org"))
    world.google.fault("POST", "*/drafts", "cut_after")

    receipt = create(world)

    assert drafts_in(world.google).keys() - {older} == {receipt["draft_id"]}
    assert receipt["duplicates"] == []


def test_background_reconciling_ends_the_hold_on_a_draft_that_appears_late(world):
    make_held_attempt(world, "cut_after", "late")
    world.google.advance(120)

    world.gate.reconcile()

    assert ledger_admin.held(world.ledger) == []
    assert [*drafts_in(world.google)] == [create(world)["draft_id"]]


def test_a_duplicate_that_appears_late_is_added_to_the_receipt(world):
    world.google.fault("POST", "*/drafts", "500_after")
    world.google.fault("POST", "*/drafts", "late")
    receipt = create(world)
    world.google.advance(120)

    states = {each["draft_id"]: each["state"] for each in world.call("list_drafts")["drafts"]}

    [copy] = create(world)["duplicates"]
    assert (receipt["duplicates"], states) == ([], {receipt["draft_id"]: "unchanged", copy: "duplicate"})


def test_what_is_held_is_not_made_again_under_the_same_key_or_a_new_one(world):
    attempt = make_held_attempt(world, "cut_before")

    with pytest.raises(Refused, match="is held"):
        create(world)
    with pytest.raises(Refused, match='held under the idempotency_key "k"'):
        create(world, "another")

    assert len(world.writes()) == 1
    assert world.call("list_drafts")["held"] == [{"attempt": attempt["attempt"], "idempotency_key": "k"}]
    assert create(world, "unrelated", body="Other.")["proved"]


def test_a_held_update_blocks_the_next_one(world):
    draft_id = create(world)["draft_id"]
    world.google.fault("PUT", "*/drafts/*", "cut_before")
    with pytest.raises(Refused, match="is held"):
        world.write("update_draft", draft_id=draft_id, body="Second.")

    with pytest.raises(Refused, match="An attempt on this draft is held"):
        world.write("update_draft", draft_id=draft_id, body="Third.")
    assert text_of(drafts_in(world.google)[draft_id]) == NOTE["body"]


def test_settling_as_not_written_frees_the_key(world):
    ledger_admin.settle(
        world.ledger, make_held_attempt(world, "cut_before")["attempt"], "not-written", "Looked in Gmail."
    )

    assert [create(world)["draft_id"]] == [*drafts_in(world.google)]


def test_settling_as_written_gives_an_unproved_receipt(world):
    number = make_held_attempt(world, "cut_after", "late")["attempt"]

    ledger_admin.settle(world.ledger, number, "written", "")

    assert create(world).items() >= {"proved": False, "settled": "by an operator"}.items()
    with pytest.raises(Refusal, match="it is not held"):
        ledger_admin.settle(world.ledger, number, "not-written", "")
    assert len(world.writes()) == 1


def test_a_failure_before_the_write_leaves_the_key_free(world):
    world.google.fault("GET", "*/drafts", "cut_before")
    with pytest.raises(Refused, match="lost its connection"):
        create(world)

    assert create(world)["proved"]
