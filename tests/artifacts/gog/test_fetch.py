import pytest

from sendless.artifacts.gog import download
from sendless.artifacts.gog.fetch import fetch_build, with_binary_digests
from sendless.artifacts.gog.profiles import profile_digest
from sendless.errors import BadInput
from tests.artifacts.gog.files import MACOS, WINDOWS, archive, build, pin_of, sha256
from tests.site.sample import DIGEST, site


def fetch(pin, kind="read"):
    return fetch_build(kind, "x86_64", pin, "0.37.0")


@pytest.mark.parametrize(
    ("kind", "baked", "pinned"),
    [
        ("enrol", "sendless-enrol", None),
        ("read", "sendless-read", "sendless-read"),
        ("read", "readonly", "readonly"),
        ("organize", "agent-safe", "agent-safe"),
        ("send", None, "stock"),
    ],
)
def test_the_right_build_is_accepted(tmp_path, kind, baked, pinned):
    path = build(tmp_path / "my builds/gog", baked)
    assert fetch(pin_of(path, profile=pinned, profile_sha256=profile_digest(kind)), kind) == path


@pytest.mark.parametrize(
    ("options", "fields", "words"),
    [
        ({"profile": None}, {}, "stock build, which can send"),
        ({"profile": None}, {"profile": "readonly"}, "stock build, which can send"),
        ({"profile": "sendless-draft"}, {}, 'has the profile "sendless-draft"'),
        ({"profile": "agent-safe"}, {"profile": "readonly"}, 'has the profile "agent-safe"'),
        ({"profile": "mine"}, {}, "another profile"),
        ({"arch": "aarch64"}, {}, "for aarch64, not x86_64"),
        ({"version": "v0.34.1-safe"}, {}, "This is gog v0.34.1-safe"),
        ({"version": "dev-safe"}, {}, 'untagged build, which calls itself "dev-safe"'),
        ({"version": "45b5d76-safe"}, {}, "untagged"),
        ({"version": "v0.37.0-3-g45b5d76-safe"}, {}, "untagged"),
        ({"version": "v0.37.0-dirty-safe"}, {}, "untagged"),
        ({"module": "example.com/other"}, {}, "not gog"),
        ({}, {"sha256": DIGEST}, f"the site pins {DIGEST}"),
        ({}, {"profile_sha256": DIGEST}, "profile has changed"),
        ({}, {"source": "/nonexistent/gog"}, "no such file"),
        ({}, {"source": "/dev/zero"}, "no such file"),
    ],
)
def test_a_wrong_build_is_explained(tmp_path, options, fields, words):
    with pytest.raises(BadInput, match=words) as caught:
        fetch(pin_of(build(tmp_path / "gog", **options), **fields))
    assert caught.value.place.startswith("gog.builds.x86_64.read: /")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (MACOS, "macOS build"),
        (WINDOWS, "Windows build"),
        (b"", "not a compiled"),
        (b"<html>", "not a compiled"),
    ],
    ids=range(4),
)
def test_a_file_that_is_not_a_linux_program_is_refused(tmp_path, content, words):
    (tmp_path / "gog").write_bytes(content)
    with pytest.raises(BadInput, match=words):
        fetch(pin_of(tmp_path / "gog"))


def test_an_archive_yields_its_program_and_no_other_file(tmp_path, cache):
    program = build(tmp_path / "gog")
    members = {"../../gog": program.read_bytes(), "._gog": b"x", "../LICENSE": b"x"}
    packed = archive(tmp_path / "gog.tar.gz", members)
    assert fetch(pin_of(packed)) == cache / sha256(program)
    assert [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file()] == [sha256(program)]
    with pytest.raises(BadInput, match="program in the archive"):
        fetch(pin_of(packed, binary_sha256=DIGEST))


def test_an_archive_is_checked_even_if_its_pinned_program_is_cached(tmp_path):
    program = build(tmp_path / "gog")
    fetch(pin_of(archive(tmp_path / "good.tar.gz", {"gog": program.read_bytes()})))
    with pytest.raises(BadInput, match="program in the archive"):
        fetch(pin_of(archive(tmp_path / "bad.tar.gz", {"gog": b"other"}), binary_sha256=sha256(program)))


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"gog": "/bin/sh"}, "holds 0 files"),
        ({"gog": b"a", "bin/gog": b"b"}, "holds 2 files"),
        ({"gog": bytes(200_000)}, "too large"),
        ({f"file{number}": b"" for number in range(101)}, "too large"),
    ],
    ids=["link", "two", "too large", "too many"],
)
def test_an_archive_without_exactly_one_program_or_over_a_limit_is_refused(
    tmp_path, monkeypatch, members, words
):
    monkeypatch.setattr(download, "MAX_BYTES", 100_000)
    with pytest.raises(BadInput, match=words):
        fetch(pin_of(archive(tmp_path / "gog.tar.gz", members)))


def test_a_truncated_archive_is_refused(tmp_path):
    packed = archive(tmp_path / "gog.tar.gz", {"gog": build(tmp_path / "gog").read_bytes()})
    packed.write_bytes(packed.read_bytes()[:2000])
    with pytest.raises(BadInput, match="not a whole"):
        fetch(pin_of(packed))


def test_only_an_archive_without_its_programs_digest_is_fetched(tmp_path):
    program = build(tmp_path / "gog")
    packed = archive(tmp_path / "gog.tar.gz", {"gog": program.read_bytes()})
    # The site's other sources do not exist.
    before = site(f'artifacts/gog-read", sha256 = "{DIGEST}', f'{packed}", sha256 = "{sha256(packed)}')
    after = with_binary_digests(before)
    assert after.gog.builds["x86_64"]["read"].binary_sha256 == sha256(program)
    packed.unlink()
    assert with_binary_digests(after) == after
