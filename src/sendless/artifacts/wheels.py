"""The gate's libraries: pinned by hash in gate.lock, and fetched for a host's Python and architecture."""

import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from sendless.artifacts.gog.download import digest_of
from sendless.cache import cache_dir, once
from sendless.errors import Unreachable

LOCK_FILE = Path(__file__).with_name("gate.lock")
# Debian 12 has the oldest C library of the supported hosts, glibc 2.36.
MANYLINUX = ("2014", *(f"_2_{minor}" for minor in range(17, 37)))
PAGE_PACKAGES = frozenset({"fido2", "jinja2", "markupsafe"})  # A host without a page does not get these.


@cache
def pinned_digests() -> dict[str, frozenset[str]]:
    """The accepted SHA-256 digests of each package's wheels, by the package's normalized name."""
    entries = re.findall(r"^([\w.-]+)==((?:.*\\\n)*.*)", LOCK_FILE.read_text("utf-8"), re.MULTILINE)
    return {normalize_name(name): frozenset(re.findall(r"sha256:(\w+)", rest)) for name, rest in entries}


def normalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


@once
def fetch_wheels(python: str, arch: str) -> dict[Path, str]:
    """The wheels for one Python version and architecture, with their digests."""
    folder = cache_dir("wheels") / f"{digest_of(LOCK_FILE)[:16]}-{python}-{arch}"
    if not folder.exists():
        _download(python, arch, folder)
    wheels = {path: digest_of(path) for path in sorted(folder.glob("*.whl"))}
    by_name = {package_of(path.name): digest for path, digest in wheels.items()}
    pinned = pinned_digests()
    if len(wheels) != len(pinned) or any(by_name.get(name) not in pins for name, pins in pinned.items()):
        raise Unreachable(folder, "these cached wheels do not match gate.lock.", "Delete the folder.")
    return wheels


def packages(*, has_page: bool) -> set[str]:
    return pinned_digests().keys() - (() if has_page else PAGE_PACKAGES)


def wheels_for(python: str, arch: str, has_page: bool) -> dict[Path, str]:
    wanted = packages(has_page=has_page)
    return {
        path: digest for path, digest in fetch_wheels(python, arch).items() if package_of(path.name) in wanted
    }


def package_of(wheel: str) -> str:
    return normalize_name(wheel.partition("-")[0])


def _download(python: str, arch: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--require-hashes", "--no-deps"]
        target = [f"--python-version={python}", "--implementation=cp", "--only-binary=:all:"]
        platforms = [f"--platform=manylinux{tag}_{arch}" for tag in MANYLINUX]
        result = subprocess.run(
            [*pip, *target, *platforms, f"--requirement={LOCK_FILE}", f"--dest={scratch}/wheels"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise Unreachable(
                "pip download",
                f"could not fetch the gate's wheels for Python {python} on {arch}: "
                + "".join(result.stderr.strip().splitlines()[-1:]),
                "Check that this machine reaches its Python package index.",
            )
        if not folder.exists():  # another run may have finished first
            Path(scratch, "wheels").rename(folder)
