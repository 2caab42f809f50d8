"""The parts of a period for which a host's evidence is missing. It does no I/O."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sendless.audit.escaping import printable
from sendless.audit.pack.fetch import History, Period
from sendless.errors import SendlessError
from sendless.host.common import hash_chain
from sendless.host.common.self_checks import KINDS
from sendless.host.root.history.records import Records

# The gravest first.
Kind = Literal[
    "failed_log", "unreachable", "reset", "restore", "retention", "removed_agent", "applies",
    "self_checks", "full_self_checks", "quick_self_checks",
]  # fmt: skip


class Gap(NamedTuple):
    agent: str | None  # None if it concerns the whole host
    kind: Kind
    since: str
    until: str
    text: str


def gaps_of(history: History, period: Period) -> Iterator[Gap]:
    records = history.records
    if isinstance(records, SendlessError):
        yield Gap(None, "unreachable", *period, f"The host's records were not read: {_reason(records)}")
    else:
        yield from _in_records(records, history, period)
    for agent, log in history.logs.items():
        if isinstance(log, SendlessError):
            if log is not records:
                yield Gap(agent, "unreachable", *period, f"The activity log was not read: {_reason(log)}")
        elif log.problem:
            text = f"The activity log {printable(log.problem)}. None of it is shown."
            yield Gap(agent, "failed_log", *period, text)
        elif log.kept_from and log.kept_from > period.since:
            text = f"Retention has removed the entries before {log.kept_from}."
            yield Gap(agent, "retention", period.since, min(log.kept_from, period.until), text)


def _in_records(records: Records, history: History, period: Period) -> Iterator[Gap]:
    since, until = period
    for entry in records.operations:
        name, time, by = printable(entry["name"]), entry["time"], printable(entry["by"])
        owner, _, store = name.partition("/")
        if entry["what"] == "reset-store" and store == hash_chain.FILE:
            text = f"{by} set the activity log aside at {time}, and its entries are not shown."
            yield Gap(owner, "reset", since, min(time, until), text)
        elif entry["what"] == "restore" and (saved := max(printable(entry["backup"]), since)) < until:
            text = f"{by} restored {name} at {time}. What was recorded after the backup may be lost."
            yield Gap(owner if owner in history.logs else None, "restore", saved, min(time, until), text)
    for agent in records.logs:
        if agent not in history.logs:
            text = "The site no longer has this agent here, so the log that it left was not read."
            yield Gap(printable(agent), "removed_agent", since, until, text)
    if (first := records.applies[0]["time"] if records.applies else until) > since:
        yield Gap(None, "applies", since, first, "The host has no record of the site and builds in force.")
    if set(records.self_checks.gaps) == {(kind, since, until) for kind in KINDS}:
        yield Gap(None, "self_checks", since, until, "No self-check ran.")
        return
    for kind, start, end in records.self_checks.gaps:
        which: Kind = "quick_self_checks" if kind == "quick" else "full_self_checks"
        yield Gap(None, which, start, end, f"No {kind} self-check ran.")


def _reason(error: SendlessError) -> str:
    return printable(f"{error.cause} {error.next_step}".strip())
