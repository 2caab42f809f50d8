"""Progress and the summary, for each command that changes hosts."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import NoReturn

from sendless.cli.common import out, print_json
from sendless.errors import Exit, Interrupted
from sendless.progress import progress
from sendless.site import layout
from sendless.site.model import Site
from sendless.ssh import fleet
from sendless.ssh.connection import Connection
from sendless.workflows.outcome import WAITING, Outcome, Progress

COLOURS = {"unchanged": "green", "changed": "green", "failed": "red", "unreachable": "red"}
MAX_LISTED = 12
BULK_FOLDERS = (layout.LIB, layout.WHEELS)

Work = Callable[[Connection, Progress], Outcome]


def run_on_hosts(
    site: Site, names: Sequence[str], work: Work, meanwhile: Callable[[], object] = tuple
) -> dict[str, Outcome]:
    last_step: dict[str, str] = {}

    def with_progress(host: Connection) -> Outcome:
        def report(line: str) -> None:
            last_step[host.name] = line.partition(":")[0]
            progress.print(f"{host.name}: {line}", style="dim")

        return work(host, report)

    def interrupted(name: str) -> Outcome:
        where = f'after "{last_step[name]}"' if name in last_step else "before any step had finished"
        return Outcome("interrupted", error=f"{name}: interrupted {where}. Run this again to finish.")

    try:
        results = fleet.each_host(site, names, with_progress, meanwhile)
    except Interrupted as stop:
        results = {**stop.finished, **{name: interrupted(name) for name in stop.unfinished}}
    return {name: Outcome.of(results[name]) for name in names}


def report_and_exit(
    outcomes: Mapping[str, Outcome],
    as_json: bool,
    *,
    max_listed: int | None = MAX_LISTED,
    next_steps: Sequence[str] = (),
    extra_exit: Exit = Exit.OK,
    **more: object,
) -> NoReturn:
    """`max_listed` is how many changes are listed for a host. `more` has further keys for the JSON."""
    if as_json:
        hosts = {name: asdict(outcome) for name, outcome in outcomes.items()}
        print_json({"format": 1, "hosts": hosts, "next": list(next_steps), **more})
    else:
        for name, outcome in outcomes.items():
            _summarize(name, outcome, max_listed)
        if next_steps:
            out.print("\n".join(["", *next_steps]))
    for outcome in outcomes.values():
        if outcome.error:
            progress.print(outcome.error, style="red")
    sys.exit(Exit.overall([extra_exit, *(outcome.exit_code for outcome in outcomes.values())]))


def _summarize(name: str, outcome: Outcome, max_listed: int | None) -> None:
    count = len(outcome.changes)
    changes = f" ({count} {'change' if count == 1 else 'changes'})" if count else ""
    out.print(f"{name}: {outcome.status}{changes}", style=f"bold {COLOURS.get(outcome.status, 'yellow')}")
    lines = _collapse_bulk(outcome.changes)
    if max_listed is None or len(lines) <= max_listed:
        for line in lines:
            out.print(f"  {line}")
    for lane, state in outcome.lanes.items():
        out.print(f"  lane {lane}: {state}", style="yellow" if state == WAITING else None)
    for note in outcome.notes:
        out.print(f"  {note}", style="yellow")


def _collapse_bulk(changes: list[str]) -> list[str]:
    """The kit's own code and its libraries are a hundred files, which would bury the rest."""
    lines = []
    for folder, group in groupby(
        changes, key=lambda line: next((f for f in BULK_FOLDERS if f" {f}/" in line), None)
    ):
        run = list(group)
        lines += [f"write {len(run)} files in {folder}"] if folder and len(run) > 3 else run
    return lines
