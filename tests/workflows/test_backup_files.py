"""Backups as files: how they are written, encrypted, chosen and refused. No test here needs a host."""

import json
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from io import BytesIO

import pytest
from pyrage import x25519

from sendless.errors import BadInput, SendlessError
from sendless.host.root.backup import workspace
from sendless.host.root.backup.records import merge
from sendless.host.root.backup.state import EMPTY, Contents, Row, newest_row
from sendless.workflows.backup import keys
from sendless.workflows.backup.manifest import Manifest
from sendless.workflows.backup.restore import compare
from sendless.workflows.backup.writer import new_backup
from tests.workflows.backups import WORKSPACE, opened, sample_backup, with_new_sums, write_tar

LOG, LEDGER = "agents/assistant/activity.sqlite", "agents/assistant/ledger.sqlite"
PLAINTEXT = (b"Likes short answers.", b"SQLite format", b"buyer@example.org")


@pytest.fixture
def backup(tmp_path):
    return sample_backup(tmp_path / "sample")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def holds_plaintext(folder):
    return any(text in data for data in files_in(folder).values() for text in PLAINTEXT)


def write_copy(backup, out, recipients=(), meanwhile=lambda: None, hosts=None):
    described = Manifest.model_validate_json((backup / "backup.json").read_bytes()).hosts
    with new_backup(out, recipients) as writer:
        for name in described["mail1"].files:
            with writer.create(name) as file:
                file.write((backup / name).read_bytes())
        meanwhile()
        return writer.finish(*((described, []) if hosts is None else (hosts, ["mail1"])))


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(statement)


def ssh_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return path.with_suffix(".pub")


def test_any_changed_or_missing_file_is_refused(backup):
    for path, data in files_in(backup).items():
        for damaged in (data[:30] + bytes([data[30] ^ 1]) + data[31:], data[: len(data) // 2], b"", None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            with pytest.raises(BadInput, match="Nothing was changed"), opened(backup):
                pass
        path.write_bytes(data)
    with opened(backup) as whole:
        assert whole.head[0] == 7


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        (LOG, "DELETE FROM entries WHERE seq = 3", "entry 4 does not follow entry 2"),
        (LEDGER, "DROP TABLE drafts", "its table drafts is gone"),
        (LEDGER, "PRAGMA user_version = 2", "needs a newer sendless"),
        (LEDGER, b"not a database" * 100, "file is not a database"),
        (LEDGER, b"", "cannot be restored"),
        ("backup.json", b'{"format": 2}', "has format 2"),
        ("backup.json", b'{"format": 1}', "cannot be restored"),
        ("agents/assistant/workspace.tar", b"no archive", "cannot be restored"),
        *(
            ("agents/assistant/workspace.tar", WORKSPACE | member, "does not belong in a workspace")
            for member in (
                {"/etc": None},
                {".openclaw/workspace/../x": None},
                {".openclaw/workspace/link": "/etc"},
                {".bashrc": b"x"},
                {".openclaw": None},
            )
        ),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_damage_is_refused_even_with_the_right_digests(backup, name, damage, cause):
    {str: sql, dict: write_tar, bytes: type(backup).write_bytes}[type(damage)](backup / name, damage)
    with pytest.raises(BadInput, match=cause), opened(with_new_sums(backup)):
        pass


def test_a_backup_of_another_account_is_refused(backup):
    with pytest.raises(BadInput, match="backup of this site"), opened(backup, edits=("ops@", "sales@")):
        pass


@pytest.mark.parametrize("encrypted", [True, False])
def test_only_encryption_keeps_plaintext_off_the_disk(backup, tmp_path, monkeypatch, encrypted):
    out, scratch, key = tmp_path / "out", tmp_path / "scratch", x25519.Identity.generate()
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    seen = []
    folder = write_copy(backup, out, [key.to_public()] * encrypted, lambda: seen.append(holds_plaintext(out)))

    assert [*seen, holds_plaintext(out)] == [not encrypted] * 2
    assert {(x.is_dir(), x.stat().st_mode & 0o777) for x in (out, *out.rglob("*"))} == {
        (1, 0o700),
        (0, 0o600),
    }
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=folder, check=True)
    with opened(out, [key]) as restored:
        assert (restored.head[0], list(scratch.iterdir())) == (7, [])


@pytest.mark.parametrize("passphrase", ["", "open sesame"])
def test_each_of_several_keys_opens_it_and_no_other_does(backup, tmp_path, passphrase):
    age, public = x25519.Identity.generate(), ssh_key(tmp_path / "id", passphrase=passphrase)
    listed = f'\ufeff# ops\r\n\r\n  {age.to_public()} \r\nfrom="10.0.0.1" {public.read_text()}'
    (tmp_path / "team.txt").write_text(listed)
    (tmp_path / "age.key").write_text(f"# created: today\r\n{age}\r\n")
    folder = write_copy(backup, tmp_path / "out", keys.recipients(str(tmp_path / "team.txt")))

    for name in ("id", "age.key"):
        with opened(folder, keys.identities(tmp_path / name, lambda: passphrase)) as restored:
            assert restored.head[0] == 7
    for identities, cause in (([], "--identity"), ([x25519.Identity.generate()], "cannot be opened")):
        with pytest.raises(BadInput, match=cause), opened(folder, identities):
            pass


def test_a_wrong_kind_of_key_is_named_and_never_quoted(tmp_path):
    secret, public = str(x25519.Identity.generate()), ssh_key(tmp_path / "id", passphrase="open sesame")
    (tmp_path / "empty").write_text("# nobody\n")
    for given, cause in {
        secret: "a private key",
        (tmp_path / "id").read_text(): "a private key",
        str(tmp_path / "id"): "line 1: This is a private key",
        ssh_key(tmp_path / "curve", "ecdsa").read_text(): "not a public key that age can",
        "age1typo": "not a public key that age can",
        str(tmp_path / "empty"): "has no key",
        str(tmp_path / "absent"): "no such file",
    }.items():
        with pytest.raises(BadInput, match=cause) as refusal:
            keys.recipients(given)
        assert secret not in str(refusal.value)
    assert len(keys.recipients(public.read_text())) == 1
    for path in (public, tmp_path / "empty", tmp_path / "id", tmp_path / "curve"):
        with pytest.raises(BadInput, match="not a private"):
            keys.identities(path, lambda: "wrong")


def test_a_run_that_fails_or_overlaps_leaves_earlier_backups_alone(backup, tmp_path):
    first = write_copy(backup, out := tmp_path / "out")
    before = files_in(out)
    with pytest.raises(SendlessError, match="another backup is being written"):
        write_copy(backup, out, meanwhile=lambda: write_copy(backup, out))
    with pytest.raises(BadInput, match="itself a backup"):
        write_copy(backup, first)
    assert files_in(out) == before


def test_an_agent_gets_the_newest_backup_that_has_it_and_damage_is_not_skipped(backup, tmp_path):
    out = tmp_path / "out"
    for name in ("20260101T000000Z", "20260102T000000Z", ".sendless-unfinished"):
        shutil.copytree(backup, out / name)
    partial = write_copy(backup, out, hosts={})
    assert (partial.name.endswith("Z-partial"), len(files_in(partial))) == (True, 2)
    partial.rename(out / "20260103T000000Z-partial")

    with opened(out) as chosen:
        assert chosen.folder.name == "20260102T000000Z"
    (chosen.folder / "backup.json").unlink()
    with pytest.raises(BadInput, match="20260102T000000Z"), opened(out):
        pass


def test_only_an_empty_a_damaged_or_an_earlier_store_may_be_replaced(backup):
    with opened(backup) as saved:
        same = {file: newest_row(copy.db, file) for file, copy in saved.stores.items()}
        earlier = Row(*saved.stores["activity.sqlite"].db.execute("SELECT seq, hash FROM entries").fetchone())
        for newest, restored_from, expected in [
            ({}, None, "older"),
            (dict.fromkeys(same, EMPTY), None, "older"),
            (same | {"activity.sqlite": earlier}, None, "older"),
            (same, None, "same"),
            (same | {"activity.sqlite": Row(8, "next")}, None, "newer"),
            (same | {"activity.sqlite": Row(2, "another history")}, None, "newer"),
            ({"ledger.sqlite": Row(999, "next")}, None, "newer"),
            ({"ledger.sqlite": Row(1, "another history")}, None, "newer"),
            (same | {"activity.sqlite": Row(8, "next")}, saved.id, "restored"),
            (same | {"activity.sqlite": Row(8, "next")}, "another backup", "newer"),
            ({"ledger.sqlite": same["ledger.sqlite"]}, saved.id, "older"),
        ]:
            assert compare(Contents(newest, restored_from), saved) == expected, newest


@pytest.mark.parametrize("known", [["s3cret"], []])
def test_a_file_is_left_out_if_it_holds_a_known_key(tmp_path, known):
    planted = {".openclaw/workspace/notes": b"the key is s3cret.", ".openclaw/workspace/s3cret": b""}
    write_tar(tmp_path / "whole.tar", WORKSPACE | planted)
    with (tmp_path / "whole.tar").open("rb") as whole:
        left_out = workspace._copy_without(known, whole, clean := BytesIO())
    assert [name for name, _ in left_out] == [*planted] * len(known)
    assert (b"s3cret" in clean.getvalue(), b"short answers" in clean.getvalue()) == (not known, True)


def test_records_are_merged_in_order_with_no_loss_and_no_duplicate():
    a, b, c = (json.dumps({"time": f"2026-01-0{day}T00:00:00Z"}).encode() + b"\n" for day in (1, 2, 3))
    saved, torn = a + a + b'{"tor\n' + c, b'{"tor\n'
    merged = merge(saved, a + b + c.strip())
    assert merged == a + a + torn + b + c == merge(saved, merged)
