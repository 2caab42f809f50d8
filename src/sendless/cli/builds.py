"""`sendless profiles` and `sendless pin`: list the gog builds that a site needs, and record them."""

import shlex
from pathlib import Path

import click

from sendless.artifacts.gog.discovery import CHECKSUMS, RELEASES_URL, choose_builds, scan_folder
from sendless.artifacts.gog.inspection import BUILD_GUIDE_URL
from sendless.artifacts.gog.pins import record_pins
from sendless.artifacts.gog.profiles import profile_digest, profile_text
from sendless.artifacts.gog.requirements import needed_builds
from sendless.cli.common import json_option, out, print_json, site_option
from sendless.errors import BadInput, os_errors
from sendless.host.common.operations import BuildKind, kit_profile
from sendless.progress import progress
from sendless.site.load import UNPINNED, load_site
from sendless.site.model import Arch, Site


@click.command()
@site_option
@click.option(
    "--out", "folder", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where to write."
)
@json_option
def profiles(site_file: Path, folder: Path, as_json: bool) -> None:
    """Write gog's safety profiles, and list the builds that the site needs."""
    site = load_site(site_file, pinning=True)
    needed = needed_builds(site, site.hosts)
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
    out.print(f"Next: put the builds in a folder, and run `sendless pin {shlex.quote(str(folder))}` on it.")


def _pin_status(site: Site, arch: Arch, kind: BuildKind) -> str:
    pin = site.gog.builds.get(arch, {}).get(kind)
    if pin is None or pin.sha256 == UNPINNED:
        return "missing"
    return "pinned" if pin.profile_sha256 in (None, profile_digest(kind)) else "outdated"


@click.command()
@site_option
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@json_option
def pin(site_file: Path, folder: Path, as_json: bool) -> None:
    """Record in the site file the digests of the gog builds in DIR. Runs none of them."""
    site = load_site(site_file, pinning=True)
    candidates, unusable = scan_folder(folder, site.gog.version)
    needed = needed_builds(site, site.hosts)
    chosen = choose_builds(candidates, {kind for _, kind in needed})
    for problem in unusable:
        progress.print(f"Not usable: {problem}")
    # An unusable file was probably meant to be one of the builds that are lacking.
    lacking = sorted({kind for _, kind in needed} - {kind for _, kind in chosen})
    if lacking and (unusable or not chosen):
        raise BadInput(
            folder,
            f"No file named gog* here is a usable build for: {', '.join(lacking)}. Nothing was pinned.",
            "Run `sendless profiles --out DIR` to see what to build.",
        )
    site = record_pins(site_file, site, chosen)
    builds = [
        {"arch": arch, "kind": kind, "file": str(each.path), "profile": each.profile, "sha256": each.sha256}
        for (arch, kind), each in chosen.items()
    ]
    missing = [
        {"arch": arch, "kind": kind}
        for arch, kind in needed_builds(site, site.hosts)
        if _pin_status(site, arch, kind) != "pinned"
    ]
    if as_json:
        print_json({"format": 1, "builds": builds, "missing": missing})
        return
    out.print(f"Pinned in {site_file}:")
    for build in builds:
        out.print(
            f"  {build['arch']} {build['kind']}: {build['file']}, {build['profile']}, {build['sha256'][:12]}"
        )
    if missing:
        out.print("Still needed: " + ", ".join(f"{build['arch']} {build['kind']}" for build in missing) + ".")
    out.print("Next: build those, and pin again." if missing else "Next: `sendless check`.")
