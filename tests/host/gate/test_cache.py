"""The gate's caches change what a call costs, and never what it shows."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sendless.host.gate.calls import call, label_cache
from sendless.host.gate.calls.label_cache import LabelCache
from sendless.host.gate.reading.parsed import Parsed
from sendless.host.mail.parse import parse
from sendless.host.mail.payload import from_payload
from sendless.lab.google import mime
from tests.host.gate.mailboxes import CODE, STARTER_RULES, inbox, thread, units
from tests.host.gate.world import World, letter
from tests.host.lane.running import ACCOUNT
from tests.host.mail import corpus
from tests.host.policy.rules import NOT_ALLOWED, rule

RULES = [*STARTER_RULES, rule("deny", "search", "read", labels="Legal")]


@pytest.fixture
def world():
    with World(rules=RULES) as world:
        world.legal = world.google.add_label(ACCOUNT, "Legal")
        yield world


@pytest.fixture
def warm(world):
    """A message that the gate has cached, with its labels."""
    [message_id] = inbox(world, 1)
    world.found()
    assert units(world, "read", message_id=message_id) < 20
    return world.box.message(message_id)


def is_blocked(world, message):
    return world.gate.call("read", {"message_id": message.id}).text.startswith(NOT_ALLOWED)


def test_a_message_is_blocked_as_soon_as_it_is_labelled_and_freed_as_soon_as_it_is_not(world, warm):
    world.box.modify([warm], add=[world.legal])
    assert (is_blocked(world, warm), world.found()) == (True, [])
    world.box.modify([warm], remove=[world.legal])
    assert units(world, "read", message_id=warm.id) < 20


def test_a_cache_that_ignored_history_would_go_on_showing_it(world, warm, monkeypatch):
    monkeypatch.setattr(LabelCache, "_apply", lambda *_: None)
    world.box.modify([warm], add=[world.legal])
    assert not is_blocked(world, warm)


def test_renaming_a_label_blocks_its_mail_although_history_does_not_tell(world, warm):
    world.box.modify([warm], add=[label := world.google.add_label(ACCOUNT, "Misc")])
    assert not is_blocked(world, warm)
    world.box.labels[label] = "Legal/Misc"
    assert is_blocked(world, warm)


def test_a_deleted_label_is_not_shown(world, warm):
    world.box.modify([warm], add=[label := world.google.add_label(ACCOUNT, "Misc")])
    assert "Misc" in world.call("read", message_id=warm.id)["labels"]
    del world.box.labels[label]
    assert world.call("read", message_id=warm.id)["labels"] == ["INBOX", "UNREAD"]


@pytest.mark.parametrize("gap", ["expired", "long"])
def test_labels_are_fetched_again_when_history_cannot_be_followed(world, warm, gap):
    for _ in range(300 if gap == "long" else 0):
        world.box.modify([warm], add=["STARRED"])
        world.box.modify([warm], remove=["STARRED"])
    world.box.modify([warm], add=[world.legal])
    if gap == "expired":
        world.google.expire_history(ACCOUNT)
    with world.spending() as requests:
        assert is_blocked(world, warm)
    assert sum(request["units"] for request in requests) < 60


def test_nothing_is_shown_from_the_cache_while_history_fails(world, warm):
    world.google.fault("GET", "*/history", "500_before", times=9)
    assert "Try again shortly" in world.refusal("read", message_id=warm.id)


def test_a_message_that_ages_out_of_a_rule_is_blocked(world):
    world.configure(rules=[rule("allow", "read", newer_than="1h")])
    message = world.box.deliver(letter())
    assert not is_blocked(world, message)
    world.google.advance(3600)
    assert is_blocked(world, message)


def test_a_later_page_does_not_show_what_has_been_trashed_since_the_first(world):
    ids = inbox(world, 6)
    token = world.call("search", query="in:inbox", max_results=2)["next_page_token"]
    world.box.modify([world.box.message(each) for each in ids[2:4]], add=["TRASH"])
    assert world.found("in:inbox", page_token=token) == [ids[1], ids[0]]


def test_labels_that_arrive_after_another_call_has_passed_their_change_are_not_kept(world, warm):
    message = world.box.deliver(letter(Subject="Slow"))

    def answer_late(_, run):
        world.lanes["read"].around, answer = lambda _, run: run(), run()
        world.box.modify([message], add=[world.legal])
        world.call("read", message_id=warm.id)
        return answer

    world.lanes["read"].around = answer_late
    world.gate.call("read", {"message_id": message.id})
    assert is_blocked(world, message)


def test_a_change_is_proved_although_history_lags(world, warm, monkeypatch):
    monkeypatch.setattr(LabelCache, "_apply", lambda *_: None)
    assert world.write("archive", message_id=warm.id)["proved"]


def answers(agent, world, ids):
    calls = [("search", {"query": query}) for query in ("in:inbox", "NOT is:unread", "in:anywhere")]
    calls += [("read", {"message_id": each}) for each in reversed(ids)] + [
        ("read_thread", {"thread_id": ids[0]})
    ]
    world.google.advance(61)
    return [re.sub(r"\b[0-9a-f]{16}\b", "", agent.gate.call(*each).text) for each in calls]


CHANGES = ["block", "free", "trash", "read", "delete", "reply", "code", "expire"]


@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from(CHANGES), st.integers(0, 3)), min_size=1, max_size=4))
def test_a_warm_gate_answers_as_a_new_one_does(changes):
    with World(rules=RULES) as world:
        legal, ids = world.google.add_label(ACCOUNT, "Legal"), thread(world, ["One", "Two", "Three", "Four"])
        answers(world, world, ids)
        for number, (change, which) in enumerate(changes):
            labels = {
                "block": ([legal], []),
                "free": ([], [legal]),
                "trash": (["TRASH"], []),
                "read": ([], ["UNREAD"]),
            }
            if change in labels and ids[which] in world.box.messages:
                world.box.modify([world.box.message(ids[which])], *labels[change])
            elif change in ("reply", "code"):
                body = CODE if change == "code" else "Five\n\n> Four"
                ids.append(world.deliver(letter(body, In_Reply_To="<t3@example.org>")))
            elif change == "delete":
                world.box.delete(ids[which])
            else:
                world.google.expire_history(ACCOUNT)
            assert answers(world, world, ids) == answers(world.agent(f"new{number}", rules=RULES), world, ids)


def test_the_caches_are_bounded_and_what_they_drop_is_fetched_again(monkeypatch):
    monkeypatch.setattr(call, "MAIL_CACHE_BYTES", 50_000)
    monkeypatch.setattr(label_cache, "MAX_MESSAGES", 8)
    with World(rules=STARTER_RULES) as world:
        ids = thread(world, [f"Point {number}" for number in range(30)])
        assert "> Point 28" in world.call("read", message_id=ids[-1])["body"]
        assert world.found("in:inbox", max_results=20) == ids[:9:-1]
        assert 0 < world.gate.context.parsed_mail._cache.currsize <= 50_000


def test_no_attachment_is_kept_and_no_mail_reaches_the_disk(world):
    message_id = world.deliver(letter("zqxbody", files=[("a.bin", bytes(2**20))]))
    world.call("read", message_id=message_id)
    assert world.gate.context.parsed_mail._cache.currsize < 10_000
    assert not any(b"zqxbody" in path.read_bytes() for path in world.folder.rglob("*") if path.is_file())
    assert world.call("get_attachment", message_id=message_id, attachment=1)["size"] == 2**20


def latin_1_code():
    head = b"From: =?iso-8859-1?q?M=FCller=2C_J?= <j@example.org>\r\nContent-Type: text/plain; charset=latin1"
    return head + "\r\n\r\nIhr Bestätigungscode: 481516".encode("latin-1")


def test_gmails_own_parsing_gives_the_rules_the_same_facts_as_the_raw_message():
    samples = [mail.raw for mail in corpus.CORPUS.values()]
    samples += [latin_1_code(), letter(html=f"<p>{CODE}"), letter(files=[("a.txt", CODE.encode())])]
    compared = 0
    for raw in samples:
        if outline := from_payload(mime.parse(raw).payload()):
            compared += 1
            assert Parsed.of(outline, keep_links=False).facts == Parsed.of(parse(raw), keep_links=False).facts
    assert compared > len(samples) * 0.8


@pytest.mark.parametrize(
    "body",
    [{"size": 900_000, "attachmentId": "a"}, {"size": 2, "data": "_zE="}, {"size": 3, "data": "GyRC"}],
    ids=["left out", "not UTF-8", "ISO-2022"],
)
def test_a_body_that_gmail_has_not_given_as_utf_8_is_left_to_the_raw_message(body):
    payload = {"mimeType": "text/plain", "headers": [{"name": "From", "value": "a@example.org"}]}
    assert from_payload(payload | {"body": {"size": 2, "data": "SGk="}}).text == "Hi"
    assert from_payload(payload | {"body": body}) is None
