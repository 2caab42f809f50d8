"""A real activity log, against records as `journalctl` prints them."""

import json
import sqlite3
from contextlib import closing

import pytest

from sendless.host.common import hash_chain
from sendless.host.gate.store.activity_log import SCHEMA, ActivityLog, Entry
from sendless.host.root.audit.journal import DAY, Circumstances, Record, agreement, compare, parse

START = 1_800_000_000
EARLIER_BOOT, THIS_BOOT = "a" * 32, "b" * 32


class Host:
    def __init__(self, folder):
        SCHEMA.create(folder / SCHEMA.file)
        self.now, self.boot, self.journal = START, THIS_BOOT, []
        self.log = ActivityLog(folder, "assistant", lambda: self.now)

    def call(self, tool="search", times=1, flushed=False, journaled=True):
        for _ in range(times):
            self.now += 1
            self.log.append(Entry(tool))
            self.journal += [self.last_record(flushed)] * journaled

    def last_record(self, flushed=True):
        head = hash_chain.check(self.log.path)["head"]
        return Record(head["seq"], head["hash"], self.now, self.boot, flushed)

    def cut_after(self, seq):
        """So that the chain is whole."""
        with closing(sqlite3.connect(self.log.path)) as db:
            db.executescript(f"DELETE FROM entries WHERE seq > {seq}; DROP TABLE newest")

    def expire(self, days):
        self.log.expire(days)
        self.journal.append(self.last_record())

    def compare(self, retention_days=400, configured=START):
        report = hash_chain.check(self.log.path)
        assert report["problem"] is None
        known = Circumstances(THIS_BOOT, self.now - retention_days * DAY, configured)
        with hash_chain.opened(self.log.path) as db:
            result = compare(db, report["head"]["seq"], self.journal, known)
            hashes = [f"{record.hash}\n".encode() for record in self.journal]
            self.agreement = agreement(db, report["head"]["seq"], [], hashes)
        assert self.agreement in (None, result)
        return result


@pytest.fixture
def host(tmp_path):
    host = Host(tmp_path)
    yield host
    host.log.close()


def test_an_untouched_log_agrees_even_if_the_journal_has_dropped_its_start_or_repeats_an_entry(host):
    host.call(times=5)
    host.journal = [*host.journal[2:], host.journal[-1]]
    result = host.compare()
    assert (result.problem, result.through, result.missing, result.warnings) == (None, 5, 0, [])
    assert host.agreement == result


@pytest.mark.parametrize("journaled", [True, False], ids=["and sent to the journal", "in the file alone"])
def test_a_chain_that_was_written_anew_is_caught(host, journaled):
    host.call("create_draft", times=4)
    host.cut_after(1)
    host.call("search", times=6, journaled=journaled)
    assert host.compare().problem.startswith("entry 2 of 2027-01-15T08:00:02Z is not the one in the journal")


def test_one_record_vouches_for_the_entries_that_the_journal_no_longer_has(host):
    host.call("create_draft", times=4)
    del host.journal[:3]
    host.cut_after(0)
    host.call("search", journaled=False)
    host.call("create_draft", times=3, journaled=False)
    assert "entry 4" in host.compare().problem


def test_a_log_that_was_cut_is_caught(host):
    host.call(times=3)
    host.cut_after(2)
    assert host.compare().problem.endswith("it was cut or replaced")


def test_entries_that_the_journal_lacks_are_counted(host):
    for journaled in (True, False, False, True, False):
        host.call(journaled=journaled)
    assert (host.compare().problem, host.compare().missing) == (None, 3)
    assert host.agreement


@pytest.mark.parametrize(
    ("boot", "flushed", "span", "is_excused"),
    [
        (EARLIER_BOOT, False, 0, True),
        (THIS_BOOT, False, 0, False),
        (EARLIER_BOOT, True, 0, False),
        (EARLIER_BOOT, False, 600, False),
    ],
)
def test_only_the_last_reads_before_a_power_cut_may_be_lost(host, boot, flushed, span, is_excused):
    host.boot = boot
    host.call(times=3)
    host.now += span
    host.call(flushed=flushed)
    host.cut_after(2)
    host.boot = THIS_BOOT
    host.call("read", times=3)
    result = host.compare()
    assert (result.problem is None, len(result.warnings)) == (is_excused, is_excused)


def test_a_rewrite_is_not_excused_by_a_later_reboot(host):
    host.boot = EARLIER_BOOT
    host.call(times=3)
    host.cut_after(1)
    host.call("read")
    assert "entry 2" in host.compare().problem


def test_retention_may_remove_only_what_is_old_enough(host):
    host.call(times=3)
    host.now += 40 * DAY
    host.expire(30)
    assert (host.compare(30).problem, host.compare(30).warnings) == (None, [])
    assert "entry 3 of 2027-01-15T08:00:03Z was removed before its retention ended" in host.compare().problem
    raised = host.compare(configured=host.now)
    assert (raised.problem, len(raised.warnings)) == (None, 1)


@pytest.mark.parametrize("seq", [None, "x", "-5", "9" * 30, ["1", "2"]])
def test_a_record_that_no_gate_would_write_is_a_finding(host, seq):
    host.call()
    fields = {"SENDLESS_SEQ": seq, "SENDLESS_HASH": [1], "__REALTIME_TIMESTAMP": "1", "_BOOT_ID": THIS_BOOT}
    host.journal += parse([json.dumps(fields)])
    assert "the log does not" in host.compare().problem
