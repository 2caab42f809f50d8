"""Decide what to do with things in the kit's places that no role describes. Touches no host."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import PurePosixPath

from sendless.converge import resources as r
from sendless.converge.change import Change
from sendless.converge.snapshot import TREES, UNIT_FILES, Snapshot
from sendless.host.root.apply.system import DATA, PREFIX, STAGED
from sendless.site import layout


def strays(described: Sequence[r.Resource], found: Snapshot) -> Iterator[Change]:
    """What somebody else put there is moved away first, since it may be changing what a unit runs."""
    units = tuple(resource.name for resource in described if isinstance(resource, r.Unit))
    for path in _undescribed(described, found):
        name = PurePosixPath(path).name
        if name.startswith(STAGED):
            yield Change(f"remove {path}, left by an interrupted run", {"do": "remove", "path": path})
        elif not _ours(path, found):
            # A run that was killed leaves units that no manifest names.
            yield from stops([name] if path == f"{layout.UNITS}/{name}" and name in found.units else [])
            stem = name.removesuffix(".d").partition(".")[0]
            affected = units if path.startswith(layout.LIB) else (u for u in units if u.startswith(stem))
            yield Change(f"set aside {path}", {"do": "stray", "path": path}, restarts=tuple(affected))


def retired_units(described: Sequence[r.Resource], found: Snapshot) -> Iterator[Change]:
    """These stop before the firewall forgets a retired agent, and before a successor wants their sockets."""
    paths = {resource.path for resource in described if isinstance(resource, r.Node)}
    return stops(unit for unit in found.units if f"{layout.UNITS}/{unit}" in found.made - paths)


def retired(described: Sequence[r.Resource], found: Snapshot) -> Iterator[Change]:
    """What an earlier apply made and the site no longer has. Ledgers, logs and an agent's own files stay."""
    names = {resource.name for resource in described if isinstance(resource, r.User | r.Group)}
    paths = {resource.path for resource in described if isinstance(resource, r.Node)}
    old = [path for path in _undescribed(described, found) if _ours(path, found)]
    old += (path for path in found.nodes.keys() - paths if path.startswith(f"{layout.LANE_HOMES}/"))
    old += set(scattered(found)) - paths
    yield from removals(outermost(old))
    if any(path.startswith(layout.UNITS) for path in old):
        yield Change("reload systemd", {"do": "reload"})
    yield from account_removals(found, names)


def scattered(found: Snapshot) -> list[str]:
    """The kit's files in folders that it shares with others."""
    there = found.made & found.nodes.keys()
    files = (path for path in there if found.nodes[path].kind not in ("directory", "socket"))
    return sorted(
        path for path in files if not path.startswith((*TREES, layout.UNITS, DATA, layout.LANE_HOMES))
    )


def stops(units: Iterable[str]) -> Iterator[Change]:
    return (Change(f"stop {unit}", {"do": "stop", "name": unit}) for unit in sorted(units))


def removals(paths: Iterable[str]) -> Iterator[Change]:
    return (Change(f"remove {path}", {"do": "remove", "path": path}) for path in paths)


def account_removals(found: Snapshot, wanted: Collection[str] = ()) -> Iterator[Change]:
    for kind, names in (("user", found.users), ("group", found.groups)):
        for name in sorted(names):
            if name.startswith(PREFIX) and name not in wanted:
                yield Change(f"remove the {kind} {name}", {"do": f"remove_{kind}", "name": name})


def _undescribed(described: Sequence[r.Resource], found: Snapshot) -> list[str]:
    paths = {resource.path for resource in described if isinstance(resource, r.Node)}
    places = (*(f"{tree}/*" for tree in TREES), *UNIT_FILES)
    return outermost(
        path
        for path in found.nodes.keys() - paths
        if any(fnmatch(path, place) for place in places)
        and not path.startswith(f"{layout.WHEELS}/")  # Wheels looks after its own folder
        and not path.endswith(".wants")  # `systemctl enable` makes these
    )


def _ours(path: str, found: Snapshot) -> bool:
    # A credential is never set aside, whoever made it: that would keep a copy of the secret.
    return path in found.made or path.startswith(f"{layout.CREDENTIALS}/")


def outermost(paths: Iterable[str]) -> list[str]:
    known = set(paths)
    return sorted(path for path in known if known.isdisjoint(map(str, PurePosixPath(path).parents)))
