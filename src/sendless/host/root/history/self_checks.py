"""A period's self-checks: a row for each, what they found, and the stretches in which none ran."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from sendless.host.common.self_checks import KINDS, Finding, Kind, Result, allowed_gap
from sendless.host.root.history.rows import RowSender

COLUMNS = ("time", "kind", "verdict", "findings", "paused")


@dataclass
class Recurring:
    """One control's findings of one outcome, which may be in every run for months."""

    first: str
    last: str
    runs: int
    example: Finding  # the first, unless only a later one was critical
    paused: list[str]


@dataclass
class SelfChecks:
    verdicts: dict[Kind, dict[str, int]] = field(default_factory=dict)  # how many runs
    findings: list[Recurring] = field(default_factory=list)
    gaps: list[tuple[Kind, str, str]] = field(default_factory=list)


def summarize(history: Iterable[Result], since: str, until: str) -> SelfChecks:
    """`history` goes past both ends of the period, and the results next to it decide about its edges."""
    summary, rows = SelfChecks(), RowSender()
    verdicts = {kind: Counter[str]() for kind in KINDS}
    findings: dict[tuple[str, str], Recurring] = {}
    last: dict[Kind, Result] = {}

    def note_gap(kind: Kind, before: Result | None, after: Result | None) -> None:
        start, end = before.time if before else since, after.time if after else until
        if max(start, since) < min(end, until):
            intervals = [result.every for result in (before, after) if result]
            seconds = (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
            if not intervals or seconds > allowed_gap(kind, max(intervals)):
                summary.gaps.append((kind, max(start, since), min(end, until)))

    for result in history:
        note_gap(result.kind, last.get(result.kind), result)
        last[result.kind] = result
        if since <= result.time <= until:
            verdicts[result.kind][result.verdict] += 1
            texts = [f"{x.control} {x.outcome}: {x.text}" for x in result.findings]
            row: list[object] = [result.time, result.kind, result.verdict, texts, result.paused]
            rows.add("self_checks", row, 100 + sum(map(len, texts)))
            _note_findings(findings, result)
    for kind in KINDS:
        note_gap(kind, last.get(kind), None)
    rows.flush()
    summary.verdicts = {kind: dict(counts) for kind, counts in verdicts.items()}
    summary.findings = list(findings.values())
    return summary


def _note_findings(found: dict[tuple[str, str], Recurring], result: Result) -> None:
    for finding in result.findings:
        key = finding.control, finding.outcome
        each = found.setdefault(key, Recurring(result.time, "", 0, finding, []))
        each.runs += each.last != result.time
        each.last = result.time
        if finding.critical:
            each.example = each.example if each.example.critical else finding
            each.paused = sorted({*each.paused, *(x for x in result.paused if x in finding.agents)})
