"""Which builds a site needs."""

from collections.abc import Iterable
from itertools import product

from sendless.errors import BadInput
from sendless.host.common.operations import BUILD_KINDS, BuildKind
from sendless.site.layout import lanes_on
from sendless.site.model import Arch, Site

DEFAULT_ARCH: Arch = "x86_64"


def _kinds_of(site: Site, host: str) -> tuple[BuildKind, ...]:
    needed = {"enrol", *(lane.kind for lane in lanes_on(site, host))}
    return tuple(kind for kind in BUILD_KINDS if kind in needed)


def needed_builds(site: Site, hosts: Iterable[str]) -> list[tuple[Arch, BuildKind]]:
    """Each build that these hosts may need, pinned or not, from the site file alone."""
    needed = {build for host in hosts for build in product(_arches_of(site, host), _kinds_of(site, host))}
    return sorted(needed, key=lambda build: (build[0], BUILD_KINDS.index(build[1])))


def require_pins(site: Site, needed: Iterable[tuple[Arch, BuildKind]]) -> None:
    missing = [(arch, kind) for arch, kind in needed if kind not in site.gog.builds.get(arch, {})]
    if missing:
        arch = missing[0][0]
        raise BadInput(
            f"gog.builds.{arch}",
            f"No build is pinned for: {', '.join(kind for other, kind in missing if other == arch)}.",
            "Run `sendless profiles --out DIR` to see what to build, then `sendless pin DIR`.",
        )


def _arches_of(site: Site, host: str) -> list[Arch]:
    """A host that does not state its architecture may have any for which all of its builds are pinned."""
    if stated := site.hosts[host].arch:
        return [stated]
    pinned = site.gog.builds
    complete = [arch for arch, pins in pinned.items() if set(_kinds_of(site, host)) <= set(pins)]
    return complete or list(pinned) or [DEFAULT_ARCH]
