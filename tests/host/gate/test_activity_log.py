import json
import sqlite3
from contextlib import closing

import pytest

from sendless.host.common import hash_chain
from sendless.host.common.timestamps import timestamp
from sendless.host.gate.dispatch import Gate
from sendless.host.gate.store.activity_log import Entry
from tests.host.gate.world import NOTE, letter
from tests.host.policy.rules import rule

DAY = 86400


def run_sql(world, statement, *values):
    with closing(sqlite3.connect(world.gate.log.path)) as db, db:
        db.execute(statement, values)


def log_some_calls(world, calls=4):
    for _ in range(calls):
        world.found()
    return hash_chain.check(world.gate.log.path)


def test_every_call_is_logged_with_ids_and_no_mail_text(world):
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


def test_a_draft_names_its_recipients_whether_it_is_written_repeated_changed_or_refused(world):
    denied = rule("deny", "draft", recipients=["evil.example"])
    world.configure(rules=[rule("allow", "search", "draft"), denied])
    note = NOTE | {"to": ["Private Name <a@example.org>"], "cc": ["b@example.org"], "bcc": ["c@example.org"]}
    receipt = world.call("create_draft", idempotency_key="k", **note)
    world.call("create_draft", idempotency_key="k", **note)
    world.write("update_draft", draft_id=receipt["draft_id"], bcc=[])
    world.refusal("create_draft", idempotency_key="other", **NOTE | {"to": ["x@evil.example"]})
    world.found()
    everyone = ["a@example.org", "b@example.org", "c@example.org"]
    logged = [entry["recipients"] for entry in world.logged()]
    assert logged == [everyone, everyone, everyone[:2], ["x@evil.example"], None]
    assert "Private" not in json.dumps(world.logged())


def test_calls_are_refused_while_the_log_cannot_be_written(world):
    message_id = world.deliver(letter("privatebody"))
    run_sql(world, "CREATE TRIGGER full BEFORE INSERT ON entries BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    run_sql(world, "CREATE TRIGGER also BEFORE INSERT ON begun BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    assert "cannot write its activity log" in world.refusal("read", message_id=message_id)
    assert "cannot write its activity log" in world.refusal("create_draft", idempotency_key="k", **NOTE)
    assert world.writes() == []


def test_a_call_interrupted_by_a_crash_is_logged_at_the_next_start(world):
    world.gate.log.begin(Entry("create_draft"))
    world.configure()
    assert [(each["tool"], each["outcome"]) for each in world.logged()] == [("create_draft", "interrupted")]


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE entries SET entry = replace(entry, 'search', 'read') WHERE seq = 2", "entry 2 was altered"),
        ("DELETE FROM entries WHERE seq = 2", "entry 3 does not follow entry 1"),
        ("DELETE FROM entries WHERE seq = 1", "retention does not account"),
    ],
)
def test_an_altered_or_removed_entry_breaks_the_chain(world, statement, problem):
    assert log_some_calls(world)["problem"] is None
    run_sql(world, statement)
    assert problem in hash_chain.check(world.gate.log.path)["problem"]


def test_a_log_that_is_cut_with_care_is_detected_only_with_an_earlier_head(world):
    head, path = log_some_calls(world)["head"], world.gate.log.path
    assert hash_chain.check(path, head)["since"] == "found"
    run_sql(world, "DELETE FROM entries WHERE seq > 2")
    run_sql(world, "DROP TABLE newest")
    assert hash_chain.check(path)["problem"] is None
    assert "is gone" in hash_chain.check(path, head)["problem"]
    world.google.advance(5)
    log_some_calls(world)
    assert "was rewritten" in hash_chain.check(path, head)["problem"]


def test_retention_removes_old_entries_and_keeps_the_chain(world):
    world.configure(log_retention_days=30)
    head, path = log_some_calls(world)["head"], world.gate.log.path
    world.google.advance(32 * DAY)
    world.found()
    world.gate.reconcile()
    assert [each["tool"] for each in world.logged()] == ["search", hash_chain.RETENTION]
    assert hash_chain.check(path, head, timestamp(world.google.now() - 30 * DAY))["since"] == "expired"
    assert (
        "before its retention"
        in hash_chain.check(path, head, timestamp(world.google.now() - 90 * DAY))["problem"]
    )


def test_rate_limited_calls_past_the_limit_are_logged_as_one_count(world):
    world.configure(limits={"calls_per_minute": 2})
    gate = Gate(world.config, clock=lambda: 1_800_000_000)
    for _ in range(9):
        gate.call("list_mailboxes", {})
    gate.reconcile()
    *calls, summary = world.logged()
    assert [each["outcome"] for each in calls] == ["done", "done", "refused", "refused"]
    assert (summary["tool"], summary["ids"]) == ("(flood)", {"calls": 5})
