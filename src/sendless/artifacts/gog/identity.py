"""Tell which gog build a file is, without running it.

This catches mistakes early and explains them. It is no proof: the host probes each build before use.
"""

import mmap
from dataclasses import dataclass
from pathlib import Path

from sendless.errors import BadInput
from sendless.host.common.buildinfo import GoBuild, Program, read_program
from sendless.host.common.operations import BUILD_KINDS, STOCK, UPSTREAM_PROFILES, own_profile
from sendless.site.model import ARCHES, Arch

BUILD_GUIDE = "https://github.com/openclaw/gogcli/blob/main/docs/safety-profiles.md"
REBUILD = f"Build it as {BUILD_GUIDE} describes."

# Every gog contains the word "readonly", so that profile is the one that its name cannot give away.
NAMELESS = UPSTREAM_PROFILES["read"]
TELLING_NAMES = (*map(own_profile, BUILD_KINDS), UPSTREAM_PROFILES["draft"])


@dataclass(frozen=True)
class Identity:
    arch: Arch
    profile: str | None  # None for a baked profile that is none of TELLING_NAMES


def identify(path: Path, version: str, place: object) -> Identity:
    """Describe a Linux build of this version of gog, and explain any other file."""
    with path.open("rb") as file:
        arch, go = _linux_gog(read_program(file), place)
        _check_version(go.version, version, place)
        if not go.has_profile:
            return Identity(arch, STOCK)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return Identity(
                arch, next((name for name in TELLING_NAMES if data.find(name.encode()) >= 0), None)
            )


def _linux_gog(program: Program | None, place: object) -> tuple[Arch, GoBuild]:
    if program is None:
        raise BadInput(place, "This is not a compiled program.", "Use a gog build, bare or named *.tar.gz.")
    system = {"mach-o": "macOS", "pe": "Windows"}.get(program.format)
    if system or (program.go and (system := program.go.settings.get("GOOS", "linux")) != "linux"):
        raise BadInput(place, f"This is a {system} build, and hosts run Linux.", "Build it for Linux.")
    if program.go is None or not program.go.is_gog:
        raise BadInput(place, "This program is not gog.", REBUILD)
    for arch in ARCHES:
        if arch == program.arch:
            return arch, program.go
    raise BadInput(place, f"This build is for {program.arch}.", f"Build it for {' or '.join(ARCHES)}.")


def _check_version(found: str | None, version: str, place: object) -> None:
    if found is None or found.removeprefix("v").removesuffix("-safe") == version:
        return
    from_tag = f"Build it from a clean git checkout of the tag v{version}"
    if not found.startswith(("v", "0.")) or "dirty" in found or found.removesuffix("-safe").count("-"):
        raise BadInput(place, f'This is an untagged build, which calls itself "{found}".', f"{from_tag}.")
    raise BadInput(
        place, f"This is gog {found}, and the site asks for {version}.", f"{from_tag}, or change gog.version."
    )


def check_profile(found: str | None, wanted: str, place: object) -> None:
    if found == wanted or (found is None and wanted == NAMELESS):
        return
    if found == STOCK:
        raise BadInput(
            place,
            f'This is a stock build, which can send mail and export tokens. It needs the profile "{wanted}".',
            f"Run `sendless profiles --out DIR`. {REBUILD}",
        )
    has = f'the profile "{found}"' if found else "another profile"
    raise BadInput(
        place,
        f'This build has {has}, not "{wanted}".',
        "Run `sendless pin DIR` on the folder of your builds.",
    )
