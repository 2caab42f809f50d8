"""What the activity log sends to journald's socket."""

import json
import socket
import struct
from contextlib import suppress

import pytest

from sendless.host.common import hash_chain
from sendless.host.gate.store.activity_log import SCHEMA, ActivityLog, Entry, LogUnwritable


@pytest.fixture
def journal(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(tmp_path / "j"))
        server.setblocking(False)
        yield server


@pytest.fixture
def log(tmp_path):
    SCHEMA.create(tmp_path / SCHEMA.file)
    log = ActivityLog(tmp_path, "assistant", journal=str(tmp_path / "j"))
    yield log
    log.close()


def received(journal):
    records = []
    with suppress(BlockingIOError):
        while datagram := journal.recv(1 << 20):
            records.append({})
            while datagram:
                name, _, rest = datagram.partition(b"\n")
                [size] = struct.unpack_from("<Q", rest)
                records[-1][name.decode()], datagram = rest[8 : 8 + size].decode(), rest[9 + size :]
    return records


def test_a_record_has_the_entrys_fields_and_the_text_of_which_its_hash_is_made(log, journal):
    hostile = "x@example.org\nSENDLESS_HASH=0"
    log.append(
        Entry("create_draft", "team", "deny", "rules[2]", "refused", recipients=["a@b.example", hostile])
    )
    [record] = received(journal)
    assert record["SENDLESS_HASH"] == hash_chain.hash_of(record["SENDLESS_ENTRY"])
    assert record["SENDLESS_HASH"] == hash_chain.check(log.path)["head"]["hash"]
    assert record["SENDLESS_RECIPIENTS"] == f"a@b.example, {hostile}"
    assert record["MESSAGE"].startswith(
        "assistant #1: create_draft refused (deny by rules[2]) to a@b.example"
    )
    assert (record["SENDLESS_RULE"], "SENDLESS_APPROVER" in record) == ("rules[2]", False)


def test_entries_wait_in_order_while_the_journal_is_away(log, tmp_path, request):
    log.append(Entry("search"))
    log.append(Entry("read", ids={"too large for a datagram": "x" * 20_000_000}))
    journal = request.getfixturevalue("journal")
    log.append(Entry("read"))
    assert [record["SENDLESS_SEQ"] for record in received(journal)] == ["1", "3"]


def test_an_entry_that_was_rolled_back_is_not_sent(log, journal):
    log.recover()
    with log._transaction() as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON newest BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    with pytest.raises(LogUnwritable):
        log.append(Entry("search"))
    assert received(journal) == []


def test_a_new_gate_sends_the_last_entry_again_and_then_those_that_were_interrupted(log, journal):
    log.append(Entry("search"))
    log.begin(Entry("create_draft", recipients=["a@example.org"]))
    received(journal)
    log.recover()
    repeat, interrupted = received(journal)
    assert (repeat["SENDLESS_SEQ"], repeat["SENDLESS_REPEAT"], "SENDLESS_REPEAT" in interrupted) == (
        "1",
        "1",
        False,
    )
    assert repeat["MESSAGE"] == "(sent again) assistant #1: search done"
    assert json.loads(interrupted["SENDLESS_ENTRY"])["recipients"] == ["a@example.org"]
