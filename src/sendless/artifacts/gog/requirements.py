"""Which builds a site needs."""

from collections.abc import Iterable

from sendless.errors import BadInput
from sendless.host.common.operations import BUILD_KINDS, BuildKind
from sendless.site.layout import jobs_on
from sendless.site.model import Arch, Site

DEFAULT_ARCH: Arch = "x86_64"


def needed_builds(
    site: Site, hosts: Iterable[str], per_lane: bool | None = None
) -> list[tuple[Arch, BuildKind]]:
    """Each build that these hosts may need, pinned or not, from the site file alone."""
    needed = {
        (arch, kind)
        for host in hosts
        for arch in _arches_of(site, host)
        for kind in needed_kinds(site, [host], arch, per_lane)
    }
    return sorted(needed, key=lambda build: (build[0], BUILD_KINDS.index(build[1])))


def needed_kinds(
    site: Site, hosts: Iterable[str], arch: Arch, per_lane: bool | None = None
) -> set[BuildKind]:
    """`per_lane` asks for a build for each lane, or for the one build. By default the site's pins decide."""
    jobs = {job for host in hosts for job in jobs_on(site, host)}
    if per_lane is None:
        return {site.gog.kind_for(arch, job) for job in jobs}
    return {job if per_lane or job == "send" else "mail" for job in jobs}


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
    complete = [arch for arch, pins in pinned.items() if needed_kinds(site, [host], arch) <= set(pins)]
    return complete or list(pinned) or [DEFAULT_ARCH]
