"""The first release's stored formats can still be read. A sample is never edited: a new format adds one."""

import re
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from fido2.webauthn import AttestedCredentialData

from sendless.audit import changes, reports
from sendless.audit.files import read_json
from sendless.errors import BadInput
from sendless.host.common import hash_chain
from sendless.host.common.refusal import Refusal
from sendless.host.common.remote_call import Problem
from sendless.host.common.wire import LaneError
from sendless.host.gate import ledger_admin
from sendless.host.gate.store.activity_log import ActivityLog, Entry
from sendless.host.gate.store.approvals import requests_in
from sendless.host.gate.store.ledger import Ledger
from sendless.host.page.store import Store, passkey_id
from sendless.host.root import record_run
from sendless.host.root.apply import rotation_log, snapshot, undo
from sendless.host.send import ledger as sends
from sendless.site.load import load_site
from tests.workflows.backups import opened, sample_backup

SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE_TIME = 1798233900  # when the samples were written, so that no request in them has expired


def restore_databases(folder, format=1):
    for name in ("ledger", "activity", "approvals", "sends", "passkeys"):
        with closing(sqlite3.connect(folder / f"{name}.sqlite")) as db:
            db.executescript((SAMPLES / f"{name}-1.sql").read_text() + f"PRAGMA user_version = {format};")
    return folder


def test_a_site_with_every_key_loads_with_the_same_policy_version():
    site, written = load_site(SAMPLES / "site-1.toml"), tomllib.loads((SAMPLES / "site-1.toml").read_text())
    assert site.agents["assistant"].model_fields_set == written["agents"]["assistant"].keys()
    assert site.agents["assistant"].version() == "a9e1d0ad37b2905c"


def test_a_ledger_keeps_its_receipts_held_attempts_and_drafts(tmp_path):
    ledger = Ledger(restore_databases(tmp_path))
    assert ledger.find("team", "create", "sample").receipt["proved"] is True
    assert [each["subject"] for each in ledger_admin.held(ledger)] == ["Held"]
    assert len(ledger.drafts("team")) == 2


def test_an_activity_log_can_be_verified_and_appended_to(tmp_path):
    before = hash_chain.check(restore_databases(tmp_path) / hash_chain.FILE)
    ActivityLog(tmp_path, "assistant").append(Entry("search"))
    after = hash_chain.check(tmp_path / hash_chain.FILE, before["head"])
    assert (before["entries"], after["entries"], after["problem"], after["since"]) == (7, 8, None, "found")


def test_approvals_and_sends_keep_their_states(tmp_path):
    with requests_in(str(restore_databases(tmp_path)), lambda: SAMPLE_TIME) as requests:
        sent, waiting = requests.unredeemed()
    assert (sent.state, waiting.state, waiting.tool) == ("sent", "pending", "trash")
    send = sends.Ledger(str(tmp_path)).find(sent.outcome["packet"]["key"])
    assert (send.proved, send.packet.recipients) == (True, ["buyer@example.org"])


def test_a_passkey_keeps_its_owner_and_public_key(tmp_path):
    [passkey] = Store(str(restore_databases(tmp_path))).passkeys("dana")
    assert passkey_id(AttestedCredentialData(passkey.credential).credential_id) == passkey.id


def test_a_routines_record_keeps_its_outcome():
    assert record_run.load(SAMPLES / "routine-1.json").outcome == "undelivered"


def test_a_report_can_be_compared_and_rendered():
    assert changes.load_earlier(SAMPLES / "report-1.json").heads["assistant"]["seq"] > 0
    assert "No agent can send" in reports.html(read_json(SAMPLES / "report-1.json", ""))


def test_the_manifest_rotation_log_and_undo_notes_can_be_read():
    assert snapshot.manifest_paths(SAMPLES / "kit-1.json") == ["/etc/sendless", "/etc/sendless/kit.json"]
    assert [entry["what"] for entry in rotation_log.read(SAMPLES / "rotations-1.jsonl")] == ["token", "pause"]
    assert {note["kind"] for note in undo.load(SAMPLES / "notes-1.json").values()} <= undo._UNDO.keys()


def test_a_backup_can_be_opened_for_a_restore(tmp_path):
    with opened(sample_backup(tmp_path)) as backup:
        assert (backup.head[0], backup.host.agents["assistant"].paused) == (7, True)
        assert (len(backup.stores), len(backup.sends), [*backup.records]) == (
            3,
            1,
            [("log", "rotations.jsonl")],
        )
        assert b"Likes short answers." in backup.workspace.read()


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("site-1.toml", load_site),
        ("report-1.json", changes.load_earlier),
        ("kit-1.json", snapshot.manifest_paths),
        ("rotations-1.jsonl", rotation_log.read),
        ("notes-1.json", undo.load),
    ],
)
def test_a_newer_file_is_refused(tmp_path, name, read):
    (tmp_path / name).write_text(re.sub(r"(format\W+)1", r"\g<1>2", (SAMPLES / name).read_text()))
    with pytest.raises((BadInput, Problem), match="format"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    "read",
    [
        lambda folder: Ledger(folder).held(),
        lambda folder: hash_chain.check(folder / hash_chain.FILE),
        lambda folder: requests_in(str(folder)).__enter__(),
        lambda folder: sends.Ledger(str(folder)).find(""),
        lambda folder: Store(str(folder)).passkeys(),
    ],
)
def test_a_newer_database_is_refused(tmp_path, read):
    with pytest.raises((Refusal, LaneError, hash_chain.Unreadable), match="format 2"):
        read(restore_databases(tmp_path, format=2))
