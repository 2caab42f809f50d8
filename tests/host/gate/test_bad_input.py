"""Values that look like something else, limits, and faults around a write."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from sendless.host.gate import ledger_admin
from tests.host.gate.running import Refused
from tests.host.gate.world import NOTE, files_of, people_in, text_of


@pytest.mark.parametrize(
    "text", ["--attach=state", "-h", "@body.txt", "~/x", "Bcc: x@example.net", "$(id) `id`"]
)
def test_a_value_that_looks_like_a_flag_a_path_or_a_header_stays_text(world, text):
    name = text.replace("/", "")
    (world.outbox / name).write_bytes(b"data")
    fields = {"to": [f'"{text}" <a@example.org>'], "subject": text, "body": text, "attachments": [name]}

    draft = world.draft(world.call("create_draft", idempotency_key=text, **fields))

    assert (people_in(draft, "to"), draft["bcc"]) == ([(text, "a@example.org")], None)
    assert (draft["subject"], text_of(draft), files_of(draft)) == (text, text, [(name, b"data")])


@pytest.mark.parametrize(
    "entry", [" a@example.org\n", "<a@example.org>", '"" <a@example.org>', "\u00a0a@example.org"]
)
def test_whitespace_and_brackets_around_an_address_are_accepted(world, entry):
    assert world.draft(world.write("create_draft", **{**NOTE, "to": [entry]}))["to"] == "a@example.org"


def test_bad_arguments_are_refused_by_name_before_any_lane_is_asked(world):
    for arguments, message in [
        ({"subject": "Hi\r\nBcc: x@example.net"}, "subject: a subject is one line"),
        ({"subject": " "}, "subject cannot be empty"),
        ({"subject": "x" * 501}, "subject: String should have at most 500"),
        ({"body": " \n"}, "body cannot be empty"),
        ({"body": "a\0b"}, "body: a body cannot hold a NUL"),
        ({"body": "\ud800"}, "body: "),
        ({"body": "x" * 200_001}, "body: String should have at most 200000"),
        ({"to": []}, "to: the draft has no recipient"),
        ({"to": "a@example.org"}, "to: Input should be a valid list"),
        ({"to": ["a@example.org, b@example.org"]}, "to.0: give one recipient per entry"),
        ({"to": ["A <a@example.org>, B <b@example.org>"]}, "to.0: give one recipient per entry"),
        ({"cc": ["a@example.org\nBcc: x@example.net"]}, "cc.0: a recipient cannot hold a line break"),
        ({"bcc": ["a@bücher.example"]}, "bcc.0: .* xn-- form"),
        ({"to": [f"a{number}@example.org" for number in range(51)]}, "51 recipients, and the limit is 50"),
        ({"attachments": ["a"] * 21}, "attachments: List should have at most 20"),
        ({"message_id": "abc"}, "set mode to reply"),
        ({"mode": "reply"}, "needs either message_id or thread_id"),
        ({"mode": "reply", "message_id": "--help"}, "message_id: String should match"),
        ({"idempotency_key": ""}, "idempotency_key: String should have at least 1"),
        ({"send": True}, "send: Extra inputs"),
    ]:
        with pytest.raises(Refused, match=message):
            world.write("create_draft", **{**NOTE, **arguments})

    assert world.google.requests() == []


def test_a_call_over_the_rate_limit_is_told_when_to_retry(world):
    world.configure(limits={"calls_per_minute": 2})
    world.call("list_drafts"), world.call("list_drafts")

    with pytest.raises(Refused, match=r"2 calls a minute\. Try again in \d+ seconds"):
        world.call("list_drafts")
    world.google.advance(60)
    assert world.call("list_drafts")["drafts"] == []


def test_a_call_over_the_concurrency_limit_is_refused_without_waiting(world):
    world.configure(limits={"concurrent_calls": 1})
    entered, released = threading.Event(), threading.Event()

    def stall(_, run):
        entered.set()
        released.wait(60)
        return run()

    world.lanes["draft"].around = stall
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(world.call, "list_drafts")
        assert entered.wait(60)
        with pytest.raises(Refused, match="calls at once"):
            world.call("list_drafts")
        released.set()
        assert slow.result() == world.call("list_drafts")


def test_an_expired_grant_says_to_authorize_again_and_holds_nothing(world):
    world.google.revoke(world.lanes["draft"].credential.refresh_token)

    with pytest.raises(Refused, match=r"authorize again: `sendless authorize team draft`.* Testing.* 7 days"):
        world.call("list_drafts")
    with pytest.raises(Refused, match="authorize again"):
        world.write("create_draft", **NOTE)
    assert ledger_admin.held(world.ledger) == []


def test_a_grant_with_a_scope_too_many_blocks_the_write(world):
    world.lanes["draft"].granted += ("https://mail.google.com/",)

    with pytest.raises(Refused, match="which the draft lane must not hold"):
        world.write("create_draft", **NOTE)
    assert world.writes() == []


def test_a_stock_build_in_the_draft_lane_is_blocked(world):
    world.lanes["draft"].gog.profile = "stock"

    with pytest.raises(Refused, match="runs a stock gog"):
        world.write("create_draft", **NOTE)
    assert world.writes() == []


def test_a_disk_without_room_for_the_receipt_refuses_the_write(world, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))

    with pytest.raises(Refused, match="disk is full"):
        world.write("create_draft", **NOTE)
    assert world.writes() == []
