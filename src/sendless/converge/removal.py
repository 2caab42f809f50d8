"""Decide what undoes the kit on a host, from the snapshot alone. Touches no host."""

from collections.abc import Iterator
from fnmatch import fnmatch

from sendless.converge import leftovers
from sendless.converge.change import Change
from sendless.converge.snapshot import UNIT_FILES, Snapshot
from sendless.host.common import pause
from sendless.host.root.apply import rotation_log
from sendless.host.root.confine import SET_ASIDE
from sendless.site import layout

KEPT = (layout.GATE_STATES, layout.SEND_LEDGERS, layout.AGENT_FILES, str(rotation_log.FOLDER))


def services(found: Snapshot) -> Iterator[Change]:
    """The credentials go before the SMTP ports open. The manifest goes last, so a second run can finish."""
    yield from leftovers.stops(found.units)
    yield from leftovers.removals(_there(found, layout.CREDENTIALS, layout.LANE_HOMES))
    if layout.ETC in found.nodes:
        yield Change("open the SMTP ports again", {"do": "open_ports", "table": layout.FIREWALL_TABLE})
    units = [path for path in found.nodes if any(fnmatch(path, pattern) for pattern in UNIT_FILES)]
    yield from leftovers.removals([*leftovers.outermost(units), *leftovers.scattered(found)])
    if units:
        yield Change("reload systemd", {"do": "reload"})
    yield from leftovers.removals(_there(found, layout.RUN, pause.FOLDER, layout.OPT, layout.ETC))


def accounts(found: Snapshot, purge: bool) -> Iterator[Change]:
    """An agent's user stays for as long as its data does."""
    yield from leftovers.removals(_there(found, *KEPT) if purge else ())
    yield from leftovers.account_removals(found)
    for summary, holds_data in found.notes.items():
        if purge or not holds_data:
            yield Change(summary, {"do": "undo", "note": summary})
    if str(SET_ASIDE) in found.nodes:
        yield Change(
            f"drop the empty folders in {SET_ASIDE}", {"do": "prune", "path": str(SET_ASIDE)}, quiet=True
        )


def left(found: Snapshot, purge: bool) -> Iterator[str]:
    if not purge and (kept := _there(found, *KEPT)):
        yield f"Ledgers, logs and files stay in {', '.join(kept)}. --purge deletes them."
    if not purge and any(found.notes.values()):
        yield "Each agent's home stays, and so does its user. --purge deletes those that the kit made."
    if str(SET_ASIDE) in found.nodes:
        yield f"What `apply` set aside is not the kit's. Unless it was put back, it stays in {SET_ASIDE}."


def _there(found: Snapshot, *paths: str) -> list[str]:
    return [path for path in paths if path in found.nodes]
