"""Render a pack's page. Its size does not depend on how many entries the period has."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from sendless.audit import reports
from sendless.audit.escaping import printable
from sendless.audit.pack.summary import Summary
from sendless.audit.pack.tables import COLUMNS, LATEST_ROWS, NOT_RECORDED, Row, Spool
from sendless.audit.result import Result
from sendless.host.common.egress_reports import REASONS
from sendless.templates import render

STEPS = 200  # of a timeline. A gap takes at least one, so that none is too short to see.
_APPLIED = {"site_sha256": "site file", "kit_version": "kit", "builds": "gog builds", "openclaw": "OpenClaw"}
_LOG_GAPS = ("unreachable", "failed_log", "reset", "restore", "retention")


def html(summary: Summary, audit: Result, found: Mapping[str, list[Row]], spools: Sequence[Spool]) -> str:
    shown = {
        table: sorted((row for x in spools for row in x.latest[table]), key=lambda row: row["time"])
        for table in ("approvals", "sends", "drafts")
    } | {"operations": found["operations"]}
    shown = {table: rows[::-1][:LATEST_ROWS] for table, rows in shown.items()}
    shown |= {table: found[table][:LATEST_ROWS] for table in ("gaps", "refusals")}
    shown["applies"] = list(_applies(found["applies"], summary["period"]["since"]))
    return render(
        "audit/evidence.html.j2",
        pack=_printable(summary | {"gaps": None}),
        result=audit,
        audit_headline=reports.headline(audit),
        outcomes=reports.OUTCOME_STYLES,
        shown=_printable(shown),
        counts={table: sum(spool.counts[table] for spool in spools) for table in COLUMNS},
        operations=_printable(Counter(row["what"] for row in found["operations"])),
        timelines=_timelines(summary),
        steps=STEPS,
        egress_reasons=REASONS,
        not_recorded=NOT_RECORDED,
    )


def _applies(rows: list[Row], since: str) -> Iterator[Row]:
    """For each host, its latest few and the one in force at the start, each with what it changed."""
    for _, group in groupby(rows, lambda row: row["host"]):
        described, before = [], None
        for row in group:
            changed = [words for key, words in _APPLIED.items() if not before or row[key] != before[key]]
            if before and not changed:  # A restored host records what it had again.
                changed = ["nothing" if row["digest"] == before["digest"] else "other settings"]
            described.append(
                row | {"changed": changed, "first": not before, "at_start": row["time"] <= since}
            )
            before = row
        yield from (*described[:0:-1][:4], described[0])


def _timelines(summary: Summary) -> dict[str, dict[str, list[tuple[int, int]]]]:
    """By host and then by agent or kind of self-check: the runs of steps that have a gap."""
    start, end = (datetime.fromisoformat(time) for time in summary["period"].values())
    steps: dict[tuple[str, str], set[int]] = defaultdict(set)
    for gap in summary["gaps"]:
        host, kind, agent = gap["host"], gap["kind"], gap["agent"]
        lines = [
            *(f"{x} self-checks" for x in ("quick", "full") if kind in ("self_checks", f"{x}_self_checks")),
            *(x for x in summary["hosts"][host]["logs"] if kind in _LOG_GAPS and agent in (x, None)),
        ]
        first, last = (
            min(int((datetime.fromisoformat(gap[edge]) - start) / (end - start) * STEPS), STEPS - 1)
            for edge in ("since", "until")
        )
        for line in lines:
            steps[host, line].update(range(first, last + 1))
    timelines: dict[str, dict[str, list[tuple[int, int]]]] = {host: {} for host in summary["hosts"]}
    for (host, line), taken in steps.items():
        runs = [list(run) for is_gap, run in groupby(range(STEPS), taken.__contains__) if is_gap]
        timelines[host][line] = [(run[0], len(run)) for run in runs]
    return timelines


def _printable(value: Any) -> Any:
    """The template escapes markup. This escapes what could hide or reverse text."""
    if isinstance(value, dict):
        return {_printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value
