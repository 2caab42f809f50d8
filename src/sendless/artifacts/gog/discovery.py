"""Find out what a folder of builds holds, and which file should serve which lane."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from sendless.artifacts.gog import download
from sendless.artifacts.gog.identity import NAMELESS, REBUILD, check_profile, identify
from sendless.errors import BadInput
from sendless.host.common.operations import BUILD_KINDS, STOCK, UPSTREAM_PROFILES, BuildKind, own_profile
from sendless.site.model import ARCHIVE_SUFFIXES, Arch
from sendless.site.text import read_text

RELEASES = "https://github.com/openclaw/gogcli/releases"
CHECKSUMS = "checksums.txt"
NOT_BUILDS = (".yaml", ".yml", ".txt", ".sha256", ".sig", ".asc", ".json", ".md")


@dataclass(frozen=True)
class Candidate:
    path: Path
    arch: Arch
    profile: str
    sha256: str
    binary_sha256: str | None


def survey(folder: Path, version: str) -> tuple[list[Candidate], list[BadInput]]:
    """The usable builds among the files named gog* in a folder or one below it, and why the rest are not."""
    if not folder.is_dir():
        raise BadInput(folder, "This is not a folder.", "Name the folder that holds your gog builds.")
    usable, unusable = [], []
    for path in sorted([*folder.glob("gog*"), *folder.glob("*/gog*")]):
        if os.path.isfile(path) and not path.name.endswith(NOT_BUILDS):
            try:
                usable.append(_examine(path, version))
            except BadInput as problem:
                unusable.append(problem)
    return usable, unusable


def choose(
    candidates: Sequence[Candidate], kinds: Collection[BuildKind]
) -> dict[tuple[Arch, BuildKind], Candidate]:
    """The narrowest build for each architecture and kind: the kit's own profile before upstream's."""
    chosen: dict[tuple[Arch, BuildKind], Candidate] = {}
    for arch in sorted({candidate.arch for candidate in candidates}):
        for kind in (kind for kind in BUILD_KINDS if kind in kinds):
            for profile in (own_profile(kind), UPSTREAM_PROFILES.get(kind)):
                fitting = [each for each in candidates if (each.arch, each.profile) == (arch, profile)]
                if len({each.binary_sha256 or each.sha256 for each in fitting}) > 1:
                    raise BadInput(
                        " and ".join(str(each.path) for each in fitting),
                        f"These are different {kind} builds for {arch}.",
                        "Leave one of them in the folder.",
                    )
                if fitting:
                    chosen[arch, kind] = fitting[0]
                    break
    return chosen


def _examine(path: Path, version: str) -> Candidate:
    sha256 = download.digest_of(path)
    program = download.unpack(path, path) if path.name.lower().endswith(ARCHIVE_SUFFIXES) else path
    found = identify(program, version, path)
    named = next(
        (kind for kind in BUILD_KINDS if re.search(rf"(?<![a-z]){kind}(only)?(?![a-z])", path.name)), None
    )
    profile = found.profile or (NAMELESS if NAMELESS in path.name else None)
    if profile is None:
        raise BadInput(
            path,
            "This build has a profile that sendless does not know.",
            f'{REBUILD} If it is upstream\'s "{NAMELESS}", name the file gog-{NAMELESS}.',
        )
    if named and profile != UPSTREAM_PROFILES.get(named):
        check_profile(profile, own_profile(named), path)
    if profile == STOCK:
        _check_release(path, sha256, version)
    return Candidate(path, found.arch, profile, sha256, None if program == path else program.name)


def _check_release(path: Path, sha256: str, version: str) -> None:
    """No profile limits a stock build, so its origin is all that there is to check."""
    fetch = f"Put the Linux archive and {CHECKSUMS} from {RELEASES}/tag/v{version} side by side."
    listing = path.with_name(CHECKSUMS)
    if not path.name.lower().endswith(ARCHIVE_SUFFIXES):
        raise BadInput(path, "This is a stock build, which is pinned only as a release archive.", fetch)
    rows = re.findall(r"^\s*([0-9a-f]{64})\s+\*?(\S+)\s*$", read_text(listing, fetch).lower(), re.MULTILINE)
    if not any(digest == sha256 and name.startswith(f"gogcli_{version}_linux_") for digest, name in rows):
        raise BadInput(path, f"{listing} does not list this file's digest for gog {version} on Linux.", fetch)
