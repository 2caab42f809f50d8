"""Plan what undoes the kit on a host. It goes by the snapshot, because the site may have changed."""

from collections.abc import Iterator
from fnmatch import fnmatch

from sendless.converge import cleanup
from sendless.converge.change import Change
from sendless.host.common import pause
from sendless.host.root.apply import rotation_log
from sendless.host.root.apply.facts import Snapshot
from sendless.host.root.apply.files import RemoveEmptyFolders
from sendless.host.root.apply.undo import Undo
from sendless.host.root.apply.units import DeleteFirewallTable
from sendless.host.root.confine import SET_ASIDE
from sendless.roles import services
from sendless.site import layout


def remove_services(snapshot: Snapshot) -> Iterator[Change]:
    """The credentials go before the SMTP ports open. The manifest goes last, so a second run can finish."""
    yield from cleanup.stop_units(snapshot.units)
    yield from cleanup.remove_paths(_existing(snapshot, layout.CREDENTIALS, layout.LANE_HOMES))
    if layout.ETC in snapshot.nodes:
        yield Change("open the SMTP ports again", DeleteFirewallTable(layout.FIREWALL_TABLE))
    units = [path for path in snapshot.nodes if any(fnmatch(path, glob) for glob in layout.UNIT_GLOBS)]
    yield from cleanup.remove_paths([*cleanup.outermost(units), *cleanup.files_in_shared_folders(snapshot)])
    if units:
        yield cleanup.RELOAD_SYSTEMD
    yield from cleanup.remove_paths(_existing(snapshot, layout.RUN, pause.FOLDER, layout.OPT, layout.ETC))


def remove_accounts(snapshot: Snapshot, purge: bool) -> Iterator[Change]:
    """An agent's user stays for as long as its data does."""
    yield from cleanup.remove_paths(_data_folders(snapshot) if purge else ())
    yield from cleanup.remove_accounts(snapshot)
    for summary, holds_data in snapshot.undo_notes.items():
        if purge or not holds_data:
            yield Change(summary, Undo(summary))
    if str(SET_ASIDE) in snapshot.nodes:
        yield Change(f"drop the empty folders in {SET_ASIDE}", RemoveEmptyFolders(str(SET_ASIDE)), quiet=True)


def notes(snapshot: Snapshot, purge: bool) -> Iterator[str]:
    """What stays on the host."""
    if not purge and (kept := _data_folders(snapshot)):
        yield f"Ledgers, logs and files stay in {', '.join(kept)}. --purge deletes them."
    if not purge and any(snapshot.undo_notes.values()):
        yield "Each agent's home stays, and so does its user. --purge deletes those that the kit made."
    if str(SET_ASIDE) in snapshot.nodes:
        yield f"What `apply` set aside is not the kit's. Unless it was put back, it stays in {SET_ASIDE}."


def _data_folders(snapshot: Snapshot) -> list[str]:
    return _existing(snapshot, *services.data_folders(), str(rotation_log.FOLDER))


def _existing(snapshot: Snapshot, *paths: str) -> list[str]:
    return [path for path in paths if path in snapshot.nodes]
