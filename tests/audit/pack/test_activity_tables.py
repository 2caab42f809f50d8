"""The drafts, sends, approvals and refusals that a pack draws from an activity log."""

import json
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from sendless.audit import csv_cells
from sendless.audit.pack import tables
from sendless.host.common import hash_chain
from sendless.host.gate import egress_refusals
from sendless.host.root.history import activity, rows
from tests.audit.pack.hosts import DAY, HOUR, SAMPLES, at, draft
from tests.cli.test_log import FORGERIES
from tests.host.gate.approval_setup import RULES, ApprovalWorld
from tests.host.gate.test_idempotency import create, make_held_attempt
from tests.host.gate.world import NOTE
from tests.host.lane.running import CURRENT_USER
from tests.host.policy.rules import rule

BUYER = ["buyer@example.org"]
STAMP = ("seq", "time", "agent", "previous", "hash")


@pytest.fixture
def office():
    with ApprovalWorld() as world:
        yield world


def pack_of(fleet, entries):
    """With what another gate logged, moved into the period."""
    fleet.mail1.logged(HOUR, *({key: x[key] for key in x if key not in STAMP} for x in entries))
    return fleet.gather()


def test_a_real_gates_drafts_are_each_counted_once_and_no_attempt_is_hidden(fleet, office):
    make_held_attempt(office, "cut_after", "late")
    office.google.advance(120)
    receipt = create(office)
    create(office)
    office.write("update_draft", draft_id=receipt["draft_id"], to=["b@example.org"])
    office.refusal("create_draft", idempotency_key="no body")
    office.configure(rules=[*RULES, rule("ask", "draft")])
    approval_id = office.write("create_draft", **NOTE | {"subject": "Asked"})["approval_id"]
    office.waiting()[0].call_gate("decide", verdict="approve")
    office.call("redeem_approval", approval_id=approval_id)

    pack = pack_of(fleet, office.logged())
    assert pack.rows("drafts", "result", "recipients", "approver") == [
        ("unconfirmed", BUYER, None),
        ("created", BUYER, None),
        ("repeated", BUYER, None),
        ("updated", ["b@example.org"], None),
        ("refused", None, None),
        ("asked", BUYER, None),
        ("created", BUYER, CURRENT_USER),
    ]
    assert pack.summary["totals"]["drafts"]["created"] == len(
        office.google.mail(office.box.account)["drafts"]
    )
    assert pack.rows("approvals", "tool", "result", "approver") == [
        ("create_draft", "approved", CURRENT_USER)
    ]
    assert (NOTE["subject"] in pack.everything, NOTE["body"] in pack.everything) == (False, False)


def test_a_real_gates_send_has_its_recipients_and_its_approver(fleet, office):
    office.approve(office.asked_to_send(bcc=["hidden@example.org"]))
    office.asked_to_send(subject="Second").call_gate("decide", verdict="deny")
    pack, both = pack_of(fleet, office.logged()), [*BUYER, "hidden@example.org"]
    assert pack.rows("sends", "result", "recipients", "approver") == [
        ("asked", both, None),
        ("approved", both, CURRENT_USER),
        ("sent", both, CURRENT_USER),
        ("asked", BUYER, None),
        ("denied", None, CURRENT_USER),
    ]
    assert pack.rows("approvals", "result") == [("approved",), ("denied",)]
    assert pack.csv("sends")[2]["message_id"] == office.sent()[0]["id"]
    assert "hidden@example.org" in pack.page


def test_an_owners_send_names_its_passkey_and_so_does_that_passkeys_removal(fleet):
    ids = {"approved_tool": "request_send", "state": "sent"}
    by_owner = {"tool": "(review)", "approver": "page:dana", "ids": ids | {"passkey": "0123456789ab"}}
    fleet.mail1.operated(0, "invite", "dana", expires=at(HOUR))
    fleet.mail1.logged(HOUR, by_owner, {"tool": "(review)", "approver": "alice", "ids": ids})
    fleet.mail1.operated(DAY, "remove-passkey", "dana", passkey="0123456789ab")
    pack = fleet.gather()
    assert pack.rows("sends", "approver", "passkey") == [("page:dana", "0123456789ab"), ("alice", None)]
    assert pack.rows("operations", "what", "passkey") == [
        ("invite", None),
        ("remove-passkey", "0123456789ab"),
    ]
    for text in ("page:dana <small>with passkey 0123456789ab", "Invited an owner", "Removed a passkey"):
        assert text in pack.page


def test_a_mail_that_was_altered_as_it_left_is_in_the_headline(fleet):
    fleet.mail1.logged(0, {"tool": "(review)", "ids": {"approved_tool": "request_send", "state": "altered"}})
    assert fleet.gather().summary["headline"].endswith("but the period has altered mail")


def test_refusals_are_counted_under_the_rule_that_refused(fleet, office):
    office.configure(rules=[rule("allow", "search", "read")], limits={"calls_per_minute": 3})
    office.refusal("trash")
    office.refusal("read", message_id="0" * 16)  # allowed, but there is no such message
    for _ in range(10):
        office.refusal("search", nonsense=True)
    office.gate.reconcile()
    egress_refusals.record(office.gate.log, {"host": 40})
    egress_refusals.record(office.gate.log, {"host": 2})
    assert set(pack_of(fleet, office.logged()).rows("refusals", "rule", "tool", "count")) == {
        ("default", "trash", 1),
        (None, "read", 1),
        (None, "search", 1),
        ("limits", "search", 3),
        ("limits", "(flood)", 6),
        ("host", "(egress)", 42),
    }


def test_the_first_releases_entries_say_that_recipients_were_not_recorded(fleet):
    fleet.mail1.log.unlink()
    fleet.mail1.sql((SAMPLES / "activity-1.sql").read_text())
    fleet.days = 3650
    with pytest.MonkeyPatch.context() as clock:
        clock.setattr("time.time", lambda: 2e9)
        pack = fleet.gather()
    assert [(x["result"], x["recipients"]) for x in pack.csv("drafts")] == [
        (result, "not recorded") for result in ("created", "created", "unconfirmed")
    ]
    assert "<small>not recorded</small>" in pack.page


def test_only_the_period_is_listed_and_a_repeat_of_an_earlier_draft_is_no_new_one(fleet):
    fleet.mail1.logged(-1, draft(1))
    fleet.mail1.logged(0, draft(1), draft(2, outcome="interrupted", ids={}))
    fleet.mail1.logged(2 * DAY, draft(1, digest="cd" * 32))  # the first attempt of a new ledger
    fleet.mail1.logged(2 * DAY + 1, draft(3))
    listed = fleet.gather().rows("drafts", "seq", "result")
    assert listed == [(2, "repeated"), (3, "interrupted"), (4, "created")]


@pytest.mark.parametrize("name", ["rehashed", "last removed", "dropped"])
def test_nothing_is_shown_of_a_forged_log_even_if_its_rows_had_arrived(fleet, monkeypatch, name):
    script, problem = FORGERIES[name]
    monkeypatch.setattr(rows, "BATCH_CHARACTERS", 0)
    fleet.mail1.logged(0, *(draft(number, ["canary@example.org"], rule="search") for number in range(7)))
    fleet.mail2.logged(0, draft())
    assert "canary" in fleet.gather().everything
    with closing(sqlite3.connect(fleet.mail1.log)) as db:
        db.create_function("sha256", 1, hash_chain.hash_of)
        db.executescript(script)
    pack = fleet.gather()
    assert (pack.done.exit_code, "canary" in pack.everything, problem in pack.page) == (1, False, True)
    assert (pack.rows("drafts", "agent"), pack.rows("gaps", "kind")) == ([("sales",)], [("failed_log",)])
    assert pack.summary["hosts"]["mail1"]["logs"] == {"assistant": None}


@pytest.mark.parametrize(("outcome", "shown"), [("fail", ["sales"]), ("warn", ["assistant", "sales"])])
def test_nothing_is_shown_of_a_whole_chain_that_the_journal_contradicts(fleet, outcome, shown):
    fleet.mail1.logged(0, draft())
    fleet.mail2.logged(0, draft())
    finding = {"outcome": outcome, "text": "assistant: entry 1 was rewritten"}
    fleet.audited["controls"][-1] |= {"id": "LOG-04", "outcome": outcome, "evidence": [finding]}
    assert [row["agent"] for row in fleet.gather().csv("drafts")] == shown


def test_a_log_must_still_hold_the_entry_that_the_audit_saw(fleet):
    fleet.mail1.logged(0, draft())
    head = hash_chain.check(fleet.mail1.log)["head"]
    fleet.mail1.logged(0, draft(2))
    fleet.audited["logs"] = {"assistant": head}
    assert fleet.gather().done.exit_code == 0
    head["hash"] = "0" * 64
    assert "entry 1 was replaced" in fleet.gather().done.stdout


@pytest.mark.parametrize(
    "entry",
    [
        draft(tool=["create_draft"]),
        draft(recipients="a@example.org"),
        draft(recipients=[{"a": 1}]),
        draft(recipients=["a" * 70_000]),
        draft(mailbox=float("nan")),
        draft(outcome="<b>"),
        draft(ids={"attempt": "1"}),
        {"tool": "(review)", "ids": {"approved_tool": "request_send"}},
        {"tool": "(flood)", "outcome": "refused", "ids": {"calls": -5}},
        {"tool": "read", "outcome": "refused", "rule": 5},
    ],
)
def test_a_whole_chain_with_an_entry_that_no_gate_writes_fails(fleet, monkeypatch, entry):
    monkeypatch.setattr("sendless.host.common.journal_copy.entry_fields", lambda *_: [])
    fleet.mail1.logged(0, draft(), entry)
    request = activity.ActivityRequest("", "", at(0), at(DAY), None)
    problem = fleet.mail1.stream(activity.read_activity, request, len).problem
    assert problem == "fails its check: entry 2 is not one that a gate writes"


def test_a_gate_cannot_make_the_count_of_refusals_grow_without_end(fleet, monkeypatch):
    monkeypatch.setattr(activity, "MAX_REFUSAL_GROUPS", 2)
    denied = {"tool": "read", "decision": "deny", "outcome": "refused"}
    fleet.mail1.logged(0, *(denied | {"rule": name} for name in "abcdea"))
    assert fleet.gather().rows("refusals", "rule", "count") == [("(other)", 3), ("a", 2), ("b", 1)]


HOSTILE = ["=cmd()", "<script>x</script>", "\x1b[2J\u202e\ud800", 'a;"=cmd()', ', {"host": 1']


def hostile_pack(fleet):
    fleet.mail1.logged(0, *(draft(n, [x], rule=x, mailbox=x, approver=x) for n, x in enumerate(HOSTILE)))
    fleet.mail1.logged(
        0, *({"tool": x, "rule": x, "decision": "deny", "outcome": "refused"} for x in HOSTILE)
    )
    for text in HOSTILE:
        fleet.mail1.operated(0, "restore", text, by=text, backup="")
    return fleet.gather()


def formulas(pack):
    cells = [x for table in tables.COLUMNS for row in pack.csv(table) for x in row.values()]
    return [cell for cell in cells if cell.startswith("=") or ';"=' in cell]


def test_a_hosts_text_stays_text_on_the_page_in_csv_and_on_the_terminal(fleet):
    pack = hostile_pack(fleet)
    assert pack.rows("drafts", "rule") == [(text,) for text in HOSTILE]
    assert ("<script" in pack.page, "&lt;script&gt;x" in pack.page, formulas(pack)) == (False, True, [])
    assert not {"\x1b", "\u202e"} & set(pack.everything + pack.done.output)
    assert not any(word in pack.page for word in ("src=", "url(", "@import", "://"))


def test_without_the_guard_a_cell_would_be_a_formula(fleet, monkeypatch):
    monkeypatch.setattr(tables, "cells", lambda values: list(map(csv_cells.as_text, values)))
    assert formulas(hostile_pack(fleet))


def test_more_entries_make_the_tables_longer_but_not_the_page_or_the_memory_used(fleet, monkeypatch):
    def measured(first, last):
        fleet.mail1.logged(0, *map(draft, range(first, last)))
        tracemalloc.start()
        try:
            pack, peak = fleet.gather(), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        return pack, peak

    monkeypatch.setattr(activity, "RECEIPT_SLOTS", 16)
    monkeypatch.setattr(rows, "BATCH_CHARACTERS", 10_000)
    fleet.gather()  # so that modules and templates are loaded
    (short, short_peak), (long, long_peak) = measured(0, 100), measured(100, 5000)
    assert [int(row["seq"]) for row in long.csv("drafts")] == [*range(1, 5001)]
    assert len(json.loads((long.folder / "drafts.json").read_text())["drafts"]) == 5000
    assert "the latest 15 of 5,000" in long.page
    assert (len(long.page) < len(short.page) + 100, long_peak < 1.5 * short_peak) == (True, True)
