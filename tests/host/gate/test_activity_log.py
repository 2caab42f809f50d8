import json
import sqlite3
from contextlib import closing

import pytest

from sendless.host.common import hash_chain
from sendless.host.common.timestamps import timestamp
from sendless.host.gate.store.activity_log import Entry
from tests.host.gate.world import NOTE, letter
from tests.host.policy.rules import rule

DAY = 86400


def change(world, statement, *values):
    with closing(sqlite3.connect(world.gate.log.path)) as db, db:
        db.execute(statement, values)


def busy(world, calls=4):
    for _ in range(calls):
        world.found()
    return hash_chain.check(world.gate.log.path)


def test_every_call_has_an_entry_with_ids_and_no_words(world):
    world.configure(rules=[rule("allow", "search", "read", "draft")])
    message_id = world.deliver(letter("privatebody", Subject="privatesubject"))
    world.found("privatesubject")
    world.call("read", message_id=message_id)
    receipt = world.write("create_draft", **NOTE | {"body": "privatedraft"})
    world.refusal("trash", message_id=message_id)
    world.refusal("privatetool")
    entries = world.logged()
    assert [(each["tool"], each["decision"], each["rule"], each["outcome"]) for each in entries] == [
        ("search", "allow", "rules[1]", "done"),
        ("read", "allow", "rules[1]", "done"),
        ("create_draft", "allow", "rules[1]", "done"),
        ("trash", "deny", "default", "refused"),
        ("(unknown)", "deny", "default", "refused"),
    ]
    assert entries[1]["ids"] == {"message_id": message_id}
    assert (entries[2]["digest"], entries[2]["ids"]["draft_id"]) == (receipt["digest"], receipt["draft_id"])
    assert "private" not in json.dumps(entries)


def test_with_no_log_nothing_is_read_or_written(world):
    message_id = world.deliver(letter("privatebody"))
    change(world, "CREATE TRIGGER full BEFORE INSERT ON entries BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    change(world, "CREATE TRIGGER also BEFORE INSERT ON begun BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    assert "cannot write its activity log" in world.refusal("read", message_id=message_id)
    assert "cannot write its activity log" in world.refusal("create_draft", idempotency_key="k", **NOTE)
    assert world.writes() == []


def test_a_call_that_a_crash_cut_short_is_entered_by_the_next_gate(world):
    world.gate.log.begin(Entry("create_draft"))
    world.configure()
    assert [(each["tool"], each["outcome"]) for each in world.logged()] == [("create_draft", "interrupted")]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE entries SET entry = replace(entry, 'search', 'read') WHERE seq = 2", "entry 2 was altered"),
        ("DELETE FROM entries WHERE seq = 2", "entry 3 does not follow entry 1"),
        ("DELETE FROM entries WHERE seq = 1", "retention does not account"),
    ],
)
def test_the_chain_shows_a_change(world, statement, words):
    assert busy(world)["problem"] is None
    change(world, statement)
    assert words in hash_chain.check(world.gate.log.path)["problem"]


def test_only_an_earlier_head_shows_a_log_that_was_cut_or_written_anew(world):
    head, path = busy(world)["head"], world.gate.log.path
    assert hash_chain.check(path, head)["since"] == "found"
    change(world, "DELETE FROM entries WHERE seq > 2")
    assert hash_chain.check(path)["problem"] is None
    assert "is gone" in hash_chain.check(path, head)["problem"]
    world.google.advance(5)
    busy(world)
    assert "was rewritten" in hash_chain.check(path, head)["problem"]


def test_retention_removes_old_entries_and_keeps_the_chain(world):
    world.configure(log_retention_days=30)
    head, path = busy(world)["head"], world.gate.log.path
    world.google.advance(32 * DAY)
    world.found()
    world.gate.reconcile()
    assert [each["tool"] for each in world.logged()] == ["search", hash_chain.RETENTION]
    assert hash_chain.check(path, head, timestamp(world.google.now() - 30 * DAY))["since"] == "expired"
    assert (
        "before its retention"
        in hash_chain.check(path, head, timestamp(world.google.now() - 90 * DAY))["problem"]
    )
