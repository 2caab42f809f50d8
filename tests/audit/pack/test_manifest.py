"""`evidence --check`, with real keys and ssh-keygen."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from sendless.audit.pack import manifest
from sendless.audit.pack.manifest import MANIFEST, SIGNATURE
from sendless.errors import BadInput
from sendless.lab.terminal import run_in_terminal
from tests.audit.pack.hosts import SAMPLES, run

SAMPLE, SAMPLE_SIGNER = SAMPLES / "evidence-1", SAMPLES / "evidence-1.pub"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "pack")


def check(folder, *options):
    done = run("--check", folder, "--json", *options)
    problems = json.loads(done.stdout)["problems"]
    assert done.exit_code == bool(problems)
    return " ".join(problems)


def rewrite_manifest(folder, key):
    for name in (MANIFEST, SIGNATURE):
        (folder / name).unlink(missing_ok=True)
    manifest.write(folder, key)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


def link_to_a_true_copy(path):
    path.symlink_to(path.rename(path.parents[1] / "moved"))


TAMPERS = {
    "altered": (lambda x: edit(x / "drafts.csv", "buyer", "other"), "drafts.csv was altered"),
    "missing": (lambda x: (x / "drafts.csv").unlink(), "drafts.csv is missing"),
    "added": (lambda x: (x / ".hidden\x1b").touch(), ".hidden\\x1b was added"),
    "subfolder": (lambda x: (x / "more").mkdir(), "more was added"),
    "link": (lambda x: link_to_a_true_copy(x / "drafts.csv"), "drafts.csv was replaced by a link"),
    "pipe": (lambda x: ((x / "drafts.csv").unlink(), os.mkfifo(x / "drafts.csv")), "or a special file"),
    "no manifest": (lambda x: (x / MANIFEST).unlink(), "SHA256SUMS is missing"),
    "linked manifest": (lambda x: link_to_a_true_copy(x / MANIFEST), "SHA256SUMS is missing"),
    "empty manifest": (lambda x: (x / MANIFEST).write_text(""), "not a manifest"),
    "path in manifest": (lambda x: edit(x / MANIFEST, " drafts", " ../pack/drafts"), "not a manifest"),
}


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize(("tamper", "problem"), TAMPERS.values(), ids=TAMPERS.keys())
def test_any_change_to_a_pack_fails_its_check(folder, signed, tamper, problem):
    if not signed:
        rewrite_manifest(folder, None)
    assert check(folder) == ""
    tamper(folder)
    assert problem in check(folder)


def test_a_signature_can_be_neither_dropped_nor_kept_for_another_manifest(folder, keys):
    signature = (folder / SIGNATURE).read_bytes()
    edit(folder / "drafts.csv", "buyer", "other")
    rewrite_manifest(folder, keys / "mallory")
    (folder / SIGNATURE).unlink()
    assert check(folder) == "SHA256SUMS.sig is missing."
    (folder / SIGNATURE).write_bytes(signature)
    assert "is not what was signed" in check(folder)


@pytest.mark.parametrize(
    ("key", "caveat", "problem"),
    [("mallory", "Whose key that is was not checked", "does not allow"), (None, "not signed", "not signed")],
)
def test_a_forgers_own_manifest_fails_only_with_signers_and_the_check_says_so(
    folder, keys, key, caveat, problem
):
    assert check(folder, "--signers", SAMPLE_SIGNER) == ""
    edit(folder / "drafts.csv", "buyer", "other")
    rewrite_manifest(folder, key and keys / key)
    assert (check(folder), caveat in run("--check", folder).stdout) == ("", True)
    assert problem in check(folder, "--signers", SAMPLE_SIGNER)


@pytest.mark.parametrize(
    ("text", "signer"),
    [
        ("{alice}", "signers"),
        ("\ufeff# Ours\r\n\r\n{mallory}\r\n  {alice}  \r\n", "signers"),
        ('m@example.com {mallory}\na@example.com namespaces="sendless-evidence" {alice}', "a@example.com"),
        ('a@example.com namespaces="git" {alice}', None),
        ('a@example.com valid-before="19990101" {alice}', None),
        ("# {alice}\n{mallory}", None),
    ],
)
def test_signers_are_public_keys_or_allowed_signers(folder, keys, tmp_path, text, signer):
    public = {name: (keys / f"{name}.pub").read_text().strip() for name in ("alice", "mallory")}
    (tmp_path / "signers").write_text(text.format(**public), "utf-8")
    rewrite_manifest(folder, keys / "alice")
    done = run("--check", folder, "--json", "--signers", tmp_path / "signers")
    result, listed = json.loads(done.stdout), subprocess.check_output(["ssh-keygen", "-lf", keys / "alice"])
    assert (done.exit_code, result["signer"]) == (0 if signer else 1, signer)
    assert result["fingerprint"] == listed.split()[1].decode()


def test_a_keys_passphrase_is_asked_for_on_the_terminal_even_on_a_desktop(tmp_path):
    subprocess.run(
        ["ssh-keygen", "-qt", "ed25519", "-a1", "-N", "open up", "-f", tmp_path / "key"], check=True
    )
    script = "import sys; from sendless.audit.pack import signature; signature.require_usable(sys.argv[1])"
    command, env = [sys.executable, "-c", script, tmp_path / "key"], os.environ | {"DISPLAY": ":none"}
    assert run_in_terminal(command, [("passphrase", "open up")], env)[0] == 0
    code, shown = run_in_terminal(command, [("passphrase", "wrong")], env)
    assert (code, "incorrect passphrase" in shown) == (1, True)


def test_bad_input_to_the_check_is_named(folder, keys):
    assert "no public key" in str(run("--check", folder, "--signers", keys / "alice").exception)
    assert "No such file" in str(run("--check", folder / "none").exception)
    edit(folder / MANIFEST, "format 1", "format 2")
    with pytest.raises(BadInput, match="reads format 1, not 2"):
        manifest.check(folder)


def test_the_manuals_check_by_hand_passes_a_signed_pack_and_fails_a_changed_one(fleet, keys):
    manual = (SAMPLES.parents[1] / "docs/evidence.md").read_text()
    [script] = [x for x in re.findall(r"```sh\n(.*?)```", manual, re.DOTALL) if "sha256sum" in x]
    (fleet.folder / "allowed_signers").write_text(f"alice@example.com {(keys / 'alice.pub').read_text()}")
    folder = fleet.gather(f"--sign={keys / 'alice'}", folder=fleet.folder / "2026-q1").folder

    def passes():
        return not subprocess.run(["bash", "-ec", script], cwd=fleet.folder, capture_output=True).returncode

    assert passes()
    (folder / "added").touch()
    assert not passes()
    (folder / "added").rename(folder / "drafts.csv")
    assert not passes()


def test_the_check_imports_none_of_the_large_libraries(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "sendless", "evidence", "--check", SAMPLE]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"click", "pydantic", "pyinfra", "paramiko", "jinja2"} == {"click"}


def test_a_new_pack_has_every_key_and_column_of_the_first_format(fleet):
    pack = fleet.gather()
    assert json.loads((SAMPLE / "evidence.json").read_text()).keys() <= pack.summary.keys()
    for table in SAMPLE.glob("*.csv"):
        assert (pack.folder / table.name).read_text().startswith(table.read_text().splitlines()[0])
