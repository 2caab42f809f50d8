"""A pack's summary. It is evidence.json, and the page and the terminal's lines are drawn from it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, get_args

from sendless.audit import reports
from sendless.audit.pack import gaps
from sendless.audit.pack.fetch import History, Period
from sendless.audit.pack.manifest import FORMAT
from sendless.audit.pack.tables import COLUMNS, Row
from sendless.audit.result import Result
from sendless.errors import Exit, SendlessError
from sendless.host.root.history.activity import Activity
from sendless.site.model import Site

Summary = dict[str, Any]
EXIT_CODES = {"pass": Exit.OK, "warn": Exit.OK, "fail": Exit.FAILED, "incomplete": Exit.INCOMPLETE}


def small_tables(histories: Mapping[str, History], period: Period) -> dict[str, list[Row]]:
    """Those whose rows come in the hosts' replies, and not ahead of them."""
    found: dict[str, list[Row]] = {"gaps": [], "applies": [], "operations": [], "refusals": []}

    def add(table: str, host: str, values: Mapping[str, Any]) -> None:
        found[table].append({key: host if key == "host" else values.get(key) for key in COLUMNS[table]})

    for host, history in histories.items():
        for gap in gaps.gaps_of(history, period):
            add("gaps", host, gap._asdict())
        if not isinstance(history.records, SendlessError):
            for entry in history.records.applies:
                add("applies", host, entry)
            for entry in history.records.operations:
                if entry["time"] <= period.until:
                    add("operations", host, entry)
        for agent, log in history.logs.items():
            for rule, tool, count in log.refusals if isinstance(log, Activity) else ():
                add("refusals", host, {"agent": agent, "rule": rule, "tool": tool, "count": count})
    found["gaps"].sort(key=lambda gap: get_args(gaps.Kind).index(gap["kind"]))
    found["operations"].sort(key=lambda row: row["time"])
    found["refusals"].sort(key=lambda row: -row["count"])
    return found


def summarize(
    site: Site,
    audit: Result,
    period: Period,
    histories: Mapping[str, History],
    found: Mapping[str, list[Row]],
) -> Summary:
    hosts = {name: _host(history, audit["hosts"][name]["verdict"]) for name, history in histories.items()}
    totals = {table: Counter[str]() for table in ("self_checks", "approvals", "sends", "drafts")}
    for host in hosts.values():
        for verdicts in host["self_checks"]["verdicts"].values() if host["self_checks"] else ():
            totals["self_checks"].update(verdicts)
        for log in filter(None, host["logs"].values()):
            for table, results in log["results"].items():
                totals[table].update(results)
    verdict, headline = _verdict(audit, found["gaps"], totals)
    return {
        "format": FORMAT,
        "verdict": verdict,
        "headline": headline,
        "time": audit["time"],
        "period": period._asdict(),
        "kit_version": audit["kit_version"],
        "site": audit["site"],
        "audit": {"verdict": audit["verdict"], "summary": audit["summary"]},
        "totals": {**totals, "refusals": sum(row["count"] for row in found["refusals"])},
        "gaps": found["gaps"],
        "hosts": hosts,
        "hosts_left_out": [name for name in site.hosts if name not in hosts],
    }


def _host(history: History, audit_verdict: str) -> dict[str, Any]:
    """What was not read, or failed its check, is null and never zero."""
    records = history.records
    return {
        "audit": audit_verdict,
        "self_checks": None
        if isinstance(records, SendlessError)
        else {key: value for key, value in asdict(records.self_checks).items() if key != "gaps"},
        "logs": {agent: _log(log) for agent, log in history.logs.items()},
    }


def _log(log: Activity | SendlessError) -> dict[str, Any] | None:
    if isinstance(log, SendlessError) or log.problem:
        return None
    head = log.head and {"seq": log.head[0], "hash": log.head[1]}
    refusals = sum(count for _, _, count in log.refusals)
    return {"entries": log.entries, "head": head, "results": log.results, "refusals": refusals}


def _verdict(audit: Result, found: list[Row], totals: Mapping[str, Counter[str]]) -> tuple[str, str]:
    kinds, now = {gap["kind"] for gap in found}, reports.headline(audit)
    if audit["verdict"] == "fail":
        return "fail", now
    if "failed_log" in kinds:
        return "fail", "An activity log fails its check"
    if audit["verdict"] == "incomplete" or "unreachable" in kinds:
        return "incomplete", "The evidence is incomplete"
    self_checks = totals["self_checks"]
    caveats = {
        "altered mail": totals["sends"]["altered"],
        "failed self-checks": self_checks["fail"],
        "incomplete self-checks": self_checks["incomplete"] and not self_checks["fail"],
        "gaps" if len(found) > 1 else "a gap": found,
    }
    if listed := " and ".join(words for words, applies in caveats.items() if applies):
        return "warn", f"{now} now, but the period has {listed}"
    return "pass", f"{now}, and the period has no gap"
