import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from sendless.artifacts.gog.profiles import profile_digest, profile_text
from sendless.cli import cli
from sendless.site.layout import Target
from sendless.site.load import load_site
from tests.artifacts.gog.files import MACOS, archive, build, sha256
from tests.roles.targets import PLATFORM
from tests.site.sample import DIGEST, PINS, SITE, edited

BARE = edited(PINS, "", "[mailboxes", "# The shared inbox.\n[mailboxes", '"0.37.0"', '"0.37.0"  # tested')
WITH_SEND = edited('["read", "draft"]', '["read", "draft", "send"]', text=BARE)
RELEASE = "gogcli_0.37.0_linux_amd64.tar.gz"
FILE = Path("site.toml")
FOLDER = Path("my builds")


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("SENDLESS_SITE", raising=False)
    FILE.write_text(BARE)
    for kind in ("enrol", "read", "draft"):
        build(FOLDER / f"gog-{kind}", f"sendless-{kind}").chmod(0o644)


def sendless(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def pins(arch="x86_64"):
    result = sendless("pin", FOLDER)
    assert result.exit_code == 0, result.output
    return load_site(FILE).gog.builds[arch]


def refusal():
    before = FILE.read_bytes()
    result = sendless("pin", FOLDER)
    assert (result.exit_code, FILE.read_bytes()) == (2, before)
    return result.stderr


def test_profiles_lists_each_build_by_architecture_and_links_gogs_page():
    FILE.write_text(BARE + '[hosts.mail2]\naddress = "b"\narch = "aarch64"\nagents = []\n')
    assert "gogcli/blob/main/docs/safety-profiles.md" in sendless("profiles", "--out", "out").stdout
    listed = json.loads(sendless("profiles", "--out", "out", "--per-lane", "--json").stdout)["builds"]
    assert [(each["arch"], each["kind"], each["status"]) for each in listed] == [
        ("aarch64", "enrol", "missing"),
        *(("x86_64", kind, "missing") for kind in ("enrol", "read", "draft")),
    ]
    assert Path("out/sendless-draft.yaml").read_text() == profile_text("draft")


def test_a_new_site_is_pinned_from_the_folder_that_holds_its_profiles():
    FILE.unlink()
    assert [sendless(*command).exit_code for command in (["init"], ["profiles", "--out", FOLDER])] == [0, 0]
    assert [path.name for path in FOLDER.glob("*.yaml")] == ["sendless-mail.yaml"]
    build(FOLDER / "gog-mail", "sendless-mail")
    assert list(pins()) == ["mail"]


def listed(*flags):
    builds = json.loads(sendless("profiles", "--out", "out", "--json", *flags).stdout)["builds"]
    return {each["kind"]: each["status"] for each in builds}


def pinned_kinds():
    return set(load_site(FILE).gog.builds["x86_64"])


def test_a_new_site_needs_the_mail_build_and_a_send_lane_its_own():
    assert listed() == {"mail": "missing"}
    FILE.write_text(WITH_SEND)
    assert listed() == {"mail": "missing", "send": "missing"}


def test_a_site_with_a_build_for_each_lane_keeps_to_that_when_it_adds_a_lane():
    pins()
    FILE.write_text(FILE.read_text().replace('["read", "draft"]', '["read", "draft", "organize"]', 1))
    assert listed() == {"enrol": "pinned", "read": "pinned", "draft": "pinned", "organize": "missing"}
    assert listed("--one-build") == {"mail": "missing"}
    build(FOLDER / "gog-mail", "sendless-mail")
    said = sendless("pin", FOLDER).stdout
    assert ("add --one-build" in said, "Still needed: x86_64 organize" in said) == (True, True)
    assert pinned_kinds() == {"enrol", "read", "draft"}


def test_a_folder_with_only_the_mail_build_changes_no_pin_unasked():
    pins()
    for path in FOLDER.iterdir():
        path.unlink()
    build(FOLDER / "gog-mail", "sendless-mail")
    assert "add --one-build" in refusal()


@pytest.mark.parametrize(
    "text",
    [SITE, BARE + f'[gog.builds.x86_64.read]\nsource = "old"\nsha256 = "{DIGEST}"\n'],
    ids=["inline", "long"],
)
def test_a_flag_moves_a_site_to_the_one_build_and_back(text):
    FILE.write_text(text)
    before = pinned_kinds()
    build(FOLDER / "gog-mail", "sendless-mail")
    report = json.loads(sendless("pin", "--one-build", FOLDER, "--json").stdout)
    assert ({each["kind"] for each in report["unpinned"]}, report["missing"]) == (before, [])
    assert list(pins()) == ["mail"]
    assert "No longer pinned: x86_64 mail." in sendless("pin", "--per-lane", FOLDER).stdout
    assert pinned_kinds() == {"enrol", "read", "draft"}


def test_the_mail_build_stays_for_the_lanes_that_have_none_of_their_own():
    build(FOLDER / "gog-mail", "sendless-mail")
    pins()
    (FOLDER / "gog-draft").unlink()
    assert "Still needed: x86_64 draft." in sendless("pin", "--per-lane", FOLDER).stdout
    target = Target(load_site(FILE), "mail1", PLATFORM)
    assert [target.build_for(job).kind for job in ("enrol", "read", "draft")] == ["enrol", "read", "mail"]


def test_the_mail_build_is_never_the_send_lanes():
    FILE.write_text(WITH_SEND)
    build(FOLDER / "gog-mail", "sendless-mail")
    assert "Still needed: x86_64 send." in sendless("pin", FOLDER).stdout
    build(FOLDER / "gog-mail", "sendless-send")
    assert 'not "sendless-mail"' in refusal()


def test_pin_records_the_file_and_the_profile():
    read = pins()["read"]
    assert (read.sha256, read.profile_sha256) == (sha256(FOLDER / "gog-read"), profile_digest("read"))
    assert 'source = "my builds/gog-read"' in FILE.read_text()


@pytest.mark.parametrize(
    "convert", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["unix", "windows"]
)
def test_pin_keeps_the_rest_of_the_file_and_is_idempotent(convert):
    Path("real.toml").write_bytes(convert(BARE).encode())
    Path("real.toml").chmod(0o640)
    FILE.unlink()
    FILE.symlink_to("real.toml")
    pins()
    once = FILE.read_bytes()
    added = (b"[gog.builds", b"enrol =", b"read =", b"draft =")
    kept = [line for line in once.splitlines(keepends=True) if line.strip() and not line.startswith(added)]
    assert kept == [line for line in convert(BARE).encode().splitlines(keepends=True) if line.strip()]
    assert convert("\n# The shared inbox.\n[mailboxes").removeprefix("\ufeff").encode() in once
    pins()
    assert (FILE.read_bytes(), FILE.is_symlink(), FILE.stat().st_mode & 0o777) == (once, True, 0o640)


@pytest.mark.parametrize(
    "text",
    [
        SITE,
        SITE.replace(DIGEST, "…"),
        SITE.replace(f', sha256 = "{DIGEST}"', ""),
        BARE + f'[gog.builds.x86_64.read]\nsource = "old"  # mine\nsha256 = "{DIGEST}"\n',
        BARE + "[gog.builds.x86_64]\n",
        edited(
            "[vault]", 'gog = { version = "0.37.0" }\n[vault]', '[gog]\nversion = "0.37.0"', "", text=BARE
        ),
        edited("[vault]", 'gog.version = "0.37.0"\n[vault]', '[gog]\nversion = "0.37.0"', "", text=BARE),
    ],
    ids=["old pins", "placeholders", "no digests", "long form", "empty", "inline", "dotted"],
)
def test_pin_edits_a_site_however_it_is_laid_out(text):
    FILE.write_text(text)
    assert {kind: (pin.sha256, pin.profile) for kind, pin in pins().items()} == {
        kind: (sha256(FOLDER / f"gog-{kind}"), None) for kind in ("enrol", "read", "draft")
    }


def test_a_url_stays_while_it_names_the_same_file():
    FILE.write_text(SITE.replace(DIGEST, sha256(FOLDER / "gog-draft")))
    assert pins()["draft"].source == "https://files.example.com/gog"


def test_builds_are_identified_by_content_and_the_kits_profile_is_preferred():
    build(FOLDER / "gog-agent-safe", "agent-safe")
    build(FOLDER / "arm/gog1", "sendless-enrol", "aarch64")
    build(FOLDER / "arm/gog-readonly", "readonly", "aarch64")
    build(FOLDER / "arm/gog2", "agent-safe", "aarch64")
    assert {kind: pin.profile for kind, pin in pins("aarch64").items()} == {
        "enrol": None,
        "read": "readonly",
        "draft": "agent-safe",
    }
    assert pins()["draft"].profile is None


@pytest.mark.parametrize(
    ("corrupt", "words"),
    [
        (lambda path: path.write_bytes(MACOS), "gog-draft: This is a macOS build"),
        (lambda path: build(path, "sendless-draft", version="dev-safe"), "gog-draft: This is an untagged"),
        (lambda path: build(path, None), "gog-draft: This is a stock build, which can send"),
        (lambda path: build(path, "sendless-send"), 'gog-draft: This build has the profile "sendless-send"'),
        (lambda path: build(path, "mine"), "profile that sendless does not know"),
        (lambda path: build(FOLDER / "old/gog", "sendless-draft", allow=["send"]), "different draft builds"),
    ],
    ids=["macos", "untagged", "stock", "misnamed", "unknown", "two"],
)
def test_an_unusable_build_is_explained_and_nothing_is_pinned(corrupt, words):
    corrupt(FOLDER / "gog-draft")
    assert words in refusal()


def test_pin_never_runs_a_file():
    (FOLDER / "gog-draft").write_text("#!/bin/sh\ntouch ran\n")
    (FOLDER / "gog-draft").chmod(0o755)
    assert "not a compiled program" in refusal()
    assert not Path("ran").exists()


def test_pin_says_what_is_still_needed():
    (FOLDER / "gog-draft").unlink()
    assert "Still needed: x86_64 draft." in sendless("pin", FOLDER).stdout


def test_pinning_again_does_not_make_a_build_of_an_older_profile_current():
    pins()
    FILE.write_text(FILE.read_text().replace(profile_digest("read"), DIGEST))
    assert "(outdated)" in sendless("profiles", "--out", "out").stdout
    assert "read profile has changed" in refusal()


def test_a_stock_release_is_checked_against_upstreams_checksums():
    FILE.write_text(WITH_SEND)
    stock = build(FOLDER / "gog", None)
    assert "only as a release archive" in refusal()
    release = archive(FOLDER / RELEASE, {"gog": stock.read_bytes()})
    assert "checksums.txt: There is no such file" in refusal()
    (FOLDER / "checksums.txt").write_text(f"{DIGEST}  {RELEASE}\n")
    assert "does not list this file's digest" in refusal()
    (FOLDER / "checksums.txt").write_text(f"{sha256(release)}  {RELEASE.replace('0.37.0', '0.34.1')}\n")
    assert "does not list this file's digest" in refusal()
    (FOLDER / "checksums.txt").write_text(f"\ufeff{sha256(release).upper()} *{RELEASE}\r\n")
    send = pins()["send"]
    assert (send.profile, send.sha256, send.binary_sha256) == ("stock", sha256(release), sha256(stock))
