"""Find the gog builds in a folder, and choose one for each architecture and kind."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sendless.artifacts.gog import download
from sendless.artifacts.gog.inspection import REBUILD_HINT, UNDETECTABLE_PROFILE, check_profile, inspect_build
from sendless.artifacts.gog.requirements import needed_kinds
from sendless.errors import BadInput
from sendless.host.common.operations import BUILD_KINDS, STOCK, UPSTREAM_PROFILES, BuildKind, kit_profile
from sendless.site.model import ARCHIVE_SUFFIXES, Arch, Site
from sendless.site.text import read_text

RELEASES_URL = "https://github.com/openclaw/gogcli/releases"
CHECKSUMS = "checksums.txt"
IGNORED_SUFFIXES = (".yaml", ".yml", ".txt", ".sha256", ".sig", ".asc", ".json", ".md")


@dataclass(frozen=True)
class Candidate:
    path: Path
    arch: Arch
    profile: str
    sha256: str
    binary_sha256: str | None


def scan_folder(folder: Path, version: str) -> tuple[list[Candidate], list[BadInput]]:
    """The usable builds among the files named gog* in a folder or one below it, and why the rest are not."""
    if not folder.is_dir():
        raise BadInput(folder, "This is not a folder.", "Name the folder that holds your gog builds.")
    usable, unusable = [], []
    for path in sorted([*folder.glob("gog*"), *folder.glob("*/gog*")]):
        if os.path.isfile(path) and not path.name.endswith(IGNORED_SUFFIXES):
            try:
                usable.append(_to_candidate(path, version))
            except BadInput as problem:
                unusable.append(problem)
    return usable, unusable


def choose_builds(
    candidates: Sequence[Candidate], site: Site, per_lane: bool | None = None
) -> dict[tuple[Arch, BuildKind], Candidate]:
    """A build with the kit's own profile is preferred, since it allows fewer commands than upstream's."""
    chosen: dict[tuple[Arch, BuildKind], Candidate] = {}
    for arch in sorted({candidate.arch for candidate in candidates}):
        found = [each for each in candidates if each.arch == arch]
        kinds = needed_kinds(site, site.hosts, arch, per_lane)
        # With no pin or flag to go by, a folder that lacks the mail build holds a build for each lane.
        undecided = per_lane is None and set(site.gog.builds.get(arch, ())) <= {"send"}
        if undecided and all(each.profile != kit_profile("mail") for each in found):
            kinds = needed_kinds(site, site.hosts, arch, per_lane=True)
        for kind in (kind for kind in BUILD_KINDS if kind in kinds):
            for profile in (kit_profile(kind), UPSTREAM_PROFILES.get(kind)):
                matches = [each for each in found if each.profile == profile]
                if len({each.binary_sha256 or each.sha256 for each in matches}) > 1:
                    raise BadInput(
                        " and ".join(str(each.path) for each in matches),
                        f"These are different {kind} builds for {arch}.",
                        "Leave one of them in the folder.",
                    )
                if matches:
                    chosen[arch, kind] = matches[0]
                    break
    return chosen


def _to_candidate(path: Path, version: str) -> Candidate:
    sha256 = download.digest_of(path)
    program = download.unpack(path, path) if path.name.lower().endswith(ARCHIVE_SUFFIXES) else path
    arch, profile = inspect_build(program, version, path)
    if profile is None:
        profile = UNDETECTABLE_PROFILE
        if profile not in path.name:
            step = f'{REBUILD_HINT} If it is upstream\'s "{profile}", name the file gog-{profile}.'
            raise BadInput(path, "This build has a profile that sendless does not know.", step)
    named = (kind for kind in BUILD_KINDS if re.search(rf"(?<![a-z]){kind}(only)?(?![a-z])", path.name))
    kind = min(named, key=lambda each: each == "mail", default=None)  # gog-mail-read is a read build
    if kind and profile != UPSTREAM_PROFILES.get(kind):
        check_profile(profile, kit_profile(kind), path)
    if profile == STOCK:
        _check_release_checksum(path, sha256, version)
    return Candidate(path, arch, profile, sha256, None if program == path else program.name)


def _check_release_checksum(path: Path, sha256: str, version: str) -> None:
    """No profile limits a stock build, so its origin is all that there is to check."""
    step = f"Put the Linux archive and {CHECKSUMS} from {RELEASES_URL}/tag/v{version} side by side."
    listing = path.with_name(CHECKSUMS)
    if not path.name.lower().endswith(ARCHIVE_SUFFIXES):
        raise BadInput(path, "This is a stock build, which is pinned only as a release archive.", step)
    rows = re.findall(r"^\s*([0-9a-f]{64})\s+\*?(\S+)\s*$", read_text(listing, step).lower(), re.MULTILINE)
    if not any(digest == sha256 and name.startswith(f"gogcli_{version}_linux_") for digest, name in rows):
        raise BadInput(path, f"{listing} does not list this file's digest for gog {version} on Linux.", step)
