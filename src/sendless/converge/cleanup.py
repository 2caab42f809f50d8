"""Plan what to do with things in the kit's folders that no role describes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import PurePosixPath

from sendless.converge import resources as r
from sendless.converge.change import Change
from sendless.host.root.apply.accounts import RemoveGroup, RemoveUser
from sendless.host.root.apply.facts import Snapshot
from sendless.host.root.apply.files import Remove, SetAside
from sendless.host.root.apply.system import DATA, PREFIX, STAGED
from sendless.host.root.apply.units import ReloadSystemd, StopUnit
from sendless.site import layout

RELOAD_SYSTEMD = Change("reload systemd", ReloadSystemd())


def set_aside_unmanaged(wanted: Sequence[r.Resource], snapshot: Snapshot) -> Iterator[Change]:
    """What somebody else put there. It may be changing what a unit runs, so that unit restarts."""
    units = tuple(resource.name for resource in wanted if isinstance(resource, r.Unit))
    for path in _unwanted_paths(wanted, snapshot):
        name = PurePosixPath(path).name
        if name.startswith(STAGED):
            yield Change(f"remove {path}, left by an interrupted run", Remove(path))
        elif not _is_managed(path, snapshot):
            # A run that was killed leaves units that no manifest names.
            yield from stop_units(
                [name] if path == f"{layout.UNITS}/{name}" and name in snapshot.units else []
            )
            stem = name.removesuffix(".d").partition(".")[0]
            affected = units if path.startswith(layout.LIB) else (u for u in units if u.startswith(stem))
            yield Change(f"set aside {path}", SetAside(path), restarts=tuple(affected))


def stop_obsolete_units(wanted: Sequence[r.Resource], snapshot: Snapshot) -> Iterator[Change]:
    """Also a self-check that expects the old site, and would pause agents on the way to the new one."""
    obsolete = snapshot.managed_paths - r.paths(wanted)
    yield from stop_units(unit for unit in snapshot.units if f"{layout.UNITS}/{unit}" in obsolete)
    for file in (x for x in wanted if isinstance(x, r.File) and x.path == layout.SELF_CHECK_CONFIG):
        if not snapshot.has_content(file.path, file.content):  # Writing it starts the timers again.
            stops = stop_units(unit for unit in snapshot.units if unit.startswith(layout.SELF_CHECK))
            yield from (replace(change, quiet=True) for change in stops)


def remove_obsolete(wanted: Sequence[r.Resource], snapshot: Snapshot) -> Iterator[Change]:
    """What an earlier apply made and the site no longer has. Ledgers, logs and an agent's own files stay."""
    paths = r.paths(wanted)
    old = [path for path in _unwanted_paths(wanted, snapshot) if _is_managed(path, snapshot)]
    old += (path for path in snapshot.nodes.keys() - paths if path.startswith(f"{layout.LANE_HOMES}/"))
    # With no page, nobody could remove a passkey, and each would work again when a page came back.
    old += {layout.Page.state} & snapshot.nodes.keys() - paths
    old += set(files_in_shared_folders(snapshot)) - paths
    yield from remove_paths(outermost(old))
    if any(path.startswith(layout.UNITS) for path in old):
        yield RELOAD_SYSTEMD
    yield from remove_accounts(snapshot, keep={x.name for x in wanted if isinstance(x, r.User | r.Group)})


def files_in_shared_folders(snapshot: Snapshot) -> list[str]:
    """The kit's files outside its own folders, such as the apt hook."""
    own_folders = (*layout.TREES, layout.UNITS, DATA, layout.LANE_HOMES)
    return sorted(
        path
        for path in snapshot.managed_paths & snapshot.nodes.keys()
        if snapshot.nodes[path].kind not in ("directory", "socket") and not path.startswith(own_folders)
    )


def stop_units(units: Iterable[str]) -> Iterator[Change]:
    return (Change(f"stop {unit}", StopUnit(unit)) for unit in sorted(units))


def remove_paths(paths: Iterable[str]) -> Iterator[Change]:
    return (Change(f"remove {path}", Remove(path)) for path in paths)


def remove_accounts(snapshot: Snapshot, keep: Collection[str] = ()) -> Iterator[Change]:
    for kind, step, names in (("user", RemoveUser, snapshot.users), ("group", RemoveGroup, snapshot.groups)):
        for name in sorted(names):
            if name.startswith(PREFIX) and name not in keep:
                yield Change(f"remove the {kind} {name}", step(name))


def outermost(paths: Iterable[str]) -> list[str]:
    known = set(paths)
    return sorted(path for path in known if known.isdisjoint(map(str, PurePosixPath(path).parents)))


def _unwanted_paths(wanted: Sequence[r.Resource], snapshot: Snapshot) -> list[str]:
    patterns = (*(f"{tree}/*" for tree in layout.TREES), *layout.UNIT_GLOBS)
    return outermost(
        path
        for path in snapshot.nodes.keys() - r.paths(wanted)
        if any(fnmatch(path, pattern) for pattern in patterns)
        and not path.startswith(f"{layout.WHEELS}/")  # The `Wheels` resource cleans that folder.
        and not path.endswith(".wants")  # `systemctl enable` makes these.
    )


def _is_managed(path: str, snapshot: Snapshot) -> bool:
    # A credential is never set aside, whoever made it: that would keep a copy of the secret.
    return path in snapshot.managed_paths or path.startswith(f"{layout.CREDENTIALS}/")
