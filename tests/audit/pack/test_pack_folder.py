"""What `evidence --out` refuses, and what may be in its folder."""

import errno
import hashlib
import json
import stat
import tomllib

import pytest

from sendless.audit.pack import manifest, site_copy, tables
from sendless.errors import BadInput
from tests.audit.pack.hosts import at, draft, run
from tests.site.sample import edited


def test_a_pack_is_private_and_passes_its_check(fleet):
    (folder := fleet.folder / "open").mkdir(mode=0o755)
    pack = fleet.gather("--json", folder=folder)
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    checked = json.loads(run("--check", folder, "--json").stdout)
    assert (checked["verdict"], checked["problems"]) == ("pass", [])
    assert json.loads(pack.done.stdout) == pack.summary | {"manifest_sha256": checked["manifest_sha256"]}


@pytest.mark.parametrize(
    ("option", "problem"),
    [
        ("--since=soon", "neither an age nor a time"),
        (f"--until={at(-1)}", "not before its end"),
        ("--until=0001-01-01", "not before its end"),
        ("--limit=mail3", "not a host"),
        ("--waivers={folder}/none", "no such file"),
        ("--sign={folder}/none", "cannot sign with this"),
        ("--sign={folder}/site.toml", "cannot sign with this"),
        ("--out={folder}", "not empty"),
        ("--out={folder}/site.toml", "File exists"),
    ],
)
def test_bad_input_is_refused_before_a_host_is_contacted(fleet, option, problem):
    before = sorted(fleet.folder.iterdir())
    error = fleet.gather(option.format(folder=fleet.folder)).done.exception
    assert (type(error), problem in str(error), fleet.contacted) == (BadInput, True, False), error
    assert sorted(fleet.folder.iterdir()) == before


@pytest.mark.parametrize(
    "options", [[], ["--out=a", "--check=a"], ["--check=a", "--sign=b"], ["--out=a", "--signers=b"]]
)
def test_the_options_of_gathering_and_checking_do_not_mix(options):
    assert run(*options).exit_code == 2


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize(("module", "name"), [(tables.Spool, "add"), (manifest, "write")])
def test_a_run_that_is_stopped_leaves_nothing_and_can_be_repeated(fleet, module, name, error):
    def fail(*_):
        raise error

    fleet.mail1.logged(0, draft())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, name, fail)
        pack = fleet.gather()
    assert (pack.done.exit_code != 0, list(pack.folder.iterdir())) == (True, [])
    assert fleet.gather(folder=pack.folder).done.exit_code == 0


def test_what_a_killed_run_left_is_named_and_fails_the_check(fleet):
    (fleet.folder / "killed/unfinished").mkdir(parents=True)
    assert "was killed" in str(fleet.gather(folder=fleet.folder / "killed").done.exception)
    assert "never finished" in run("--check", fleet.folder / "killed").stdout


SECRETS = (
    *("format = 1", "format = 1  # canary"),
    *("files.example.com/gog", "files.example.com/gog?signature=a canary"),
    "triage = true",
    """triage = true
notify = ["/usr/bin/curl", "https://hooks.example.com/canary"]
schedule = { every = "1h", prompt = "See https://me:canary@example.com/a#canary first." }""",
)


def test_no_secret_of_the_site_file_reaches_the_pack(fleet):
    fleet.site.write_text(edited(*SECRETS, text=fleet.site.read_text()), "utf-8-sig")
    pack = fleet.gather()
    assert "canary" not in pack.everything
    copy = (pack.folder / "site.toml").read_text()
    assert hashlib.sha256(fleet.site.read_bytes()).hexdigest() in copy
    agent = tomllib.loads(copy)["agents"]["assistant"]
    assert agent["notify"] == ["/usr/bin/curl", "(removed)"]
    assert agent["rules"] == [{"effect": "allow", "actions": ["search", "read", "draft"]}]


def test_without_the_cleaning_the_secrets_would_be_in_the_pack(fleet, monkeypatch):
    monkeypatch.setattr(site_copy, "_cleaned", lambda document: document)
    fleet.site.write_text(edited(*SECRETS, text=fleet.site.read_text()))
    assert fleet.gather().everything.count("canary") == 4
