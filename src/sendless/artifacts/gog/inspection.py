"""Read a gog build's architecture, version and profile, without running it.

This only catches mistakes early. The security check is the probe that a host runs on each build.
"""

import mmap
from pathlib import Path

from sendless.errors import BadInput
from sendless.host.common.buildinfo import GoBuild, Program, read_program
from sendless.host.common.operations import BUILD_KINDS, STOCK, UPSTREAM_PROFILES, kit_profile
from sendless.site.model import ARCHES, Arch

BUILD_GUIDE_URL = "https://github.com/openclaw/gogcli/blob/main/docs/safety-profiles.md"
REBUILD_HINT = f"Build it as {BUILD_GUIDE_URL} describes."

# Every gog contains the word "readonly", so searching a build for that profile's name proves nothing.
UNDETECTABLE_PROFILE = UPSTREAM_PROFILES["read"]
DETECTABLE_PROFILES = (*map(kit_profile, BUILD_KINDS), UPSTREAM_PROFILES["draft"])


def inspect_build(path: Path, version: str, place: object) -> tuple[Arch, str | None]:
    """The architecture and profile of a Linux build of this version of gog. Any other file is BadInput.

    The profile is None if the build has one that is not in DETECTABLE_PROFILES.
    """
    with path.open("rb") as file:
        arch, go = _require_linux_gog(read_program(file), place)
        _check_version(go.version, version, place)
        if not go.has_profile:
            return arch, STOCK
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return arch, next((name for name in DETECTABLE_PROFILES if data.find(name.encode()) >= 0), None)


def _require_linux_gog(program: Program | None, place: object) -> tuple[Arch, GoBuild]:
    if program is None:
        raise BadInput(place, "This is not a compiled program.", "Use a gog build, bare or named *.tar.gz.")
    system = {"mach-o": "macOS", "pe": "Windows"}.get(program.format)
    if system or (program.go and (system := program.go.settings.get("GOOS", "linux")) != "linux"):
        raise BadInput(place, f"This is a {system} build, and hosts run Linux.", "Build it for Linux.")
    if program.go is None or not program.go.is_gog:
        raise BadInput(place, "This program is not gog.", REBUILD_HINT)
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
    if found == wanted or (found is None and wanted == UNDETECTABLE_PROFILE):
        return
    if found == STOCK:
        raise BadInput(
            place,
            f'This is a stock build, which can send mail and export tokens. It needs the profile "{wanted}".',
            f"Run `sendless profiles --out DIR`. {REBUILD_HINT}",
        )
    has = f'the profile "{found}"' if found else "another profile"
    step = "Run `sendless pin DIR` on the folder of your builds."
    raise BadInput(place, f'This build has {has}, not "{wanted}".', step)
