"""How an agent's routines stand, for `status` and the page. It needs no capability and writes nothing."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sendless.host.common import pause
from sendless.host.common.routine_runs import Record
from sendless.host.common.timestamps import timestamp
from sendless.host.root import record_run
from sendless.host.root.apply import system

PROPERTIES = "ActiveState,NextElapseUSecRealtime,NextElapseUSecMonotonic"
PROBLEMS = {
    "no_gateway": "The last run failed, because the agent was not running.",
    "failed": "The last run ended in an error. The AI service may have been down, or out of credit.",
    "undelivered": "The last run finished, but its result could not be delivered to the chat.",
    "timeout": "The last run took too long, and was stopped.",
    "interrupted": "The last run was cut off before it finished.",
}
UNKNOWN = "The outcome of the last run could not be recorded or read."
PAUSED = "It does not run while the agent is paused."
STOPPED = "Its timer is not running, so it will not run. An operator can start it with `sendless apply`."

# As systemd prints a length of time.
_SECONDS = {"y": 31_557_600, "month": 2_629_800, "w": 604_800, "d": 86_400, "h": 3600, "min": 60, "s": 1}


@dataclass(frozen=True)
class RoutineQuery:
    name: str
    when: str
    agent: str
    service: str
    timer: str
    record: str


@dataclass(frozen=True)
class RoutineState:
    name: str
    when: str
    health: str  # "ok", "failed", "running", "waiting", "skipped" or "stopped"
    problem: str | None  # A failure's stays while the next run is under way.
    last_run: str | None
    next_run: str | None


def read_routines(queries: list[RoutineQuery]) -> list[RoutineState]:
    units = [unit for query in queries for unit in (query.service, query.timer)]
    # systemctl prints times in its own zone, by an abbreviation that several zones may share.
    shown = system.show_units(units, PROPERTIES, env={**os.environ, "TZ": "UTC"})
    booted = time.time() - time.monotonic()
    return [
        judge(x, shown, record_run.load(Path(x.record)), pause.is_paused(x.agent), booted) for x in queries
    ]


def judge(
    query: RoutineQuery,
    units: Mapping[str, Mapping[str, str]],
    last: Record | None,
    paused: bool,
    booted: float,
) -> RoutineState:
    timer, service = units[query.timer], units[query.service]["ActiveState"]
    last_run = last.time if last else None
    if paused or timer["ActiveState"] != "active":
        return RoutineState(query.name, query.when, "stopped", PAUSED if paused else STOPPED, last_run, None)
    problem = PROBLEMS.get(last.outcome, UNKNOWN) if last and last.is_failure else None
    if service in ("activating", "deactivating"):
        return RoutineState(query.name, query.when, "running", problem, last_run, None)
    problem = problem or (UNKNOWN if service == "failed" else None)
    health = "failed" if problem else last.outcome if last else "waiting"
    return RoutineState(query.name, query.when, health, problem, last_run, _next_run(timer, booted))


def _next_run(timer: Mapping[str, str], booted: float) -> str | None:
    if found := re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", timer.get("NextElapseUSecRealtime", "")):
        return timestamp(datetime.fromisoformat(found[0]).replace(tzinfo=UTC).timestamp())
    parts = re.findall(r"([\d.]+)([a-z]+)", timer.get("NextElapseUSecMonotonic", ""))
    return timestamp(booted + sum(float(n) * _SECONDS.get(unit, 0) for n, unit in parts)) if parts else None
