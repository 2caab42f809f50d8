"""`sendless profiles` and `sendless pin`: list the gog builds that a site needs, and record them."""

import shlex
from pathlib import Path

import click

from sendless.artifacts.gog.discovery import CHECKSUMS, RELEASES_URL, choose_builds, scan_folder
from sendless.artifacts.gog.inspection import BUILD_GUIDE_URL
from sendless.artifacts.gog.pins import record_pins, replaced_pins
from sendless.artifacts.gog.profiles import profile_digest, profile_text
from sendless.artifacts.gog.requirements import needed_builds
from sendless.cli.common import json_option, out, print_json, site_option
from sendless.errors import BadInput, os_errors
from sendless.host.common.operations import PER_LANE_BUILDS, BuildKind, kit_profile
from sendless.progress import progress
from sendless.site.load import UNPINNED, load_site
from sendless.site.model import Arch, Site

MOVE_HINT = "To use the mail build in place of a build for each lane, add --one-build."

per_lane_option = click.option(
    "--per-lane/--one-build",
    default=None,
    help="A build for each lane, or the one mail build. Default: as the site is pinned, or else one build.",
)


@click.command()
@site_option
@click.option(
    "--out", "folder", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where to write."
)
@per_lane_option
@json_option
def profiles(site_file: Path, folder: Path, per_lane: bool | None, as_json: bool) -> None:
    """Write gog's safety profiles, and list the builds that the site needs."""
    site = load_site(site_file, pinning=True)
    needed = needed_builds(site, site.hosts, per_lane)
    files = {kind: folder / f"{kit_profile(kind)}.yaml" for _, kind in needed}
    with os_errors(folder, "Name a folder that you can write to."):
        folder.mkdir(parents=True, exist_ok=True)
        for kind, path in files.items():
            path.write_text(profile_text(kind), "utf-8")
    builds = [
        {"arch": arch, "kind": kind, "profile": str(files[kind]), "status": _pin_status(site, arch, kind)}
        for arch, kind in needed
    ]
    if as_json:
        print_json({"format": 1, "gog": site.gog.version, "guide": BUILD_GUIDE_URL, "builds": builds})
        return
    out.print(f"This site needs these Linux builds of gog, from its tag v{site.gog.version}:")
    for build in builds:
        out.print(f"  {build['arch']:8} gog-{build['kind']:9} {build['profile']}  ({build['status']})")
    if any(host.arch is None for host in site.hosts.values()):
        out.print(
            'If a host has another architecture, give it `arch = "aarch64"` or "x86_64" in the site file.'
        )
    if "send" in files:
        out.print(f"The send lane may instead use the stock archive and its {CHECKSUMS}, from {RELEASES_URL}")
    out.print(f"gog's own page says how to bake a profile into a build: {BUILD_GUIDE_URL}")
    if per_lane is None and "mail" not in files:
        out.print("One build can replace all but gog-send. To get its profile, add --one-build.")
    flag = {None: "", True: "--per-lane ", False: "--one-build "}[per_lane]
    out.print(
        f"Next: put the builds in a folder, and run `sendless pin {flag}{shlex.quote(str(folder))}` on it."
    )


def _pin_status(site: Site, arch: Arch, kind: BuildKind) -> str:
    pin = site.gog.builds.get(arch, {}).get(kind)
    if pin is None or pin.sha256 == UNPINNED:
        return "missing"
    return "pinned" if pin.profile_sha256 in (None, profile_digest(kind)) else "outdated"


@click.command()
@site_option
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@per_lane_option
@json_option
def pin(site_file: Path, folder: Path, per_lane: bool | None, as_json: bool) -> None:
    """Record in the site file the digests of the gog builds in DIR. Runs none of them."""
    site = load_site(site_file, pinning=True)
    candidates, unusable = scan_folder(folder, site.gog.version)
    chosen = choose_builds(candidates, site, per_lane)
    for problem in unusable:
        progress.print(f"Not usable: {problem}")
    found = {kind for _, kind in chosen}
    # A site's first pins decide between one build and several.
    first = set().union(*site.gog.builds.values()) <= {"send"} and not found.isdisjoint(PER_LANE_BUILDS)
    needed = needed_builds(site, site.hosts, True if first else per_lane)
    # An unusable file was probably meant to be one of the builds that are lacking.
    lacking = sorted({kind for _, kind in needed} - found)
    unused_mail = "mail" not in found and any(each.profile == kit_profile("mail") for each in candidates)
    if lacking and (unusable or not chosen):
        raise BadInput(
            folder,
            f"No file named gog* here is a usable build for: {', '.join(lacking)}. Nothing was pinned.",
            MOVE_HINT if unused_mail else "Run `sendless profiles --out DIR` to see what to build.",
        )
    replaced = replaced_pins(site, chosen, per_lane)
    site = record_pins(site_file, site, chosen, replaced)
    builds = [
        {"arch": arch, "kind": kind, "file": str(each.path), "profile": each.profile, "sha256": each.sha256}
        for (arch, kind), each in chosen.items()
    ]
    missing = [
        {"arch": arch, "kind": kind}
        for arch, kind in needed_builds(site, site.hosts, per_lane)
        if _pin_status(site, arch, kind) != "pinned"
    ]
    if as_json:
        unpinned = [{"arch": arch, "kind": kind} for arch, kind in replaced]
        print_json({"format": 1, "builds": builds, "missing": missing, "unpinned": unpinned})
        return
    out.print(f"Pinned in {site_file}:")
    for build in builds:
        out.print(
            f"  {build['arch']} {build['kind']}: {build['file']}, {build['profile']}, {build['sha256'][:12]}"
        )
    if replaced:
        names = ", ".join(f"{arch} {kind}" for arch, kind in replaced)
        out.print(f"No longer pinned: {names}. `sendless apply` takes them off the hosts.")
    if unused_mail and per_lane is None:
        out.print(MOVE_HINT)
    if missing:
        out.print("Still needed: " + ", ".join(f"{build['arch']} {build['kind']}" for build in missing) + ".")
    out.print("Next: build those, and pin again." if missing else "Next: `sendless check`.")
