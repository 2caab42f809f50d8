"""How a host's self-checks stand, for `status` and `resume`. Times are by the host's own clock."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sendless.host.common import self_checks
from sendless.host.common.self_checks import Finding, Kind, Result
from sendless.host.root.apply import system

PROPERTIES = "ActiveState,ActiveEnterTimestampMonotonic,Result"


@dataclass(frozen=True)
class SelfCheckQuery:
    kind: Kind
    service: str
    timer: str
    delay: int  # from the timer's start to its first run


@dataclass(frozen=True)
class SelfCheckState:
    health: str  # a result's verdict, or "waiting", "stopped" or "not installed"
    problem: str | None
    age_seconds: int | None
    last: Result | None


@dataclass(frozen=True)
class RecheckRequest:
    queries: list[SelfCheckQuery]
    agent: str | None = None  # With this, only the checks that found it in danger are run.


def read_state(query: SelfCheckQuery, installed: bool) -> SelfCheckState:
    if not installed:
        return SelfCheckState("not installed", None, None, None)
    shown = system.show_units([query.timer, query.service], PROPERTIES)
    started = int(shown[query.timer]["ActiveEnterTimestampMonotonic"]) / 1e6
    return judge(query, shown, time.monotonic() - started, self_checks.latest(query.kind), time.time())


def judge(
    query: SelfCheckQuery,
    units: Mapping[str, Mapping[str, str]],
    timer_age: float,
    last: Result | None,
    now: float,
) -> SelfCheckState:
    age = int(now - datetime.fromisoformat(last.time).timestamp()) if last else None
    is_recent = last and age is not None and abs(age) <= self_checks.allowed_gap(last.kind, last.every)
    look = f"See `journalctl -u {query.service}`."
    if units[query.timer]["ActiveState"] != "active":
        problem = f"{query.timer} is not running. Run `sendless apply`."
    elif units[query.service]["Result"] != "success":
        problem = f"Its last run broke off ({units[query.service]['Result']}). {look}"
    elif not is_recent and timer_age > query.delay + self_checks.TIMEOUT_SECONDS[query.kind]:
        problem = f"It has given no result {f'since {last.time}' if last else 'yet'}. {look}"
    else:
        # An old failure stands until a new run clears it.
        health = last.verdict if last and (is_recent or last.verdict == "fail") else "waiting"
        return SelfCheckState(health, None, age, last)
    return SelfCheckState("stopped", problem, age, last)


def recheck(request: RecheckRequest) -> list[Finding]:
    """Run the checks now. Returns the critical findings that still concern `agent`."""
    due = [x for x in request.queries if request.agent is None or _critical(x, request.agent)]
    for query in due if os.path.isdir(self_checks.FOLDER) else ():
        # A run that is under way may have looked before the repair. `status` reports one that breaks off.
        system.try_run("systemctl", "restart", "--", query.service)
    return [finding for query in due for finding in _critical(query, request.agent)]


def _critical(query: SelfCheckQuery, agent: str | None) -> list[Finding]:
    last = self_checks.latest(query.kind)
    return [x for x in (last.findings if last else ()) if x.critical and agent in x.agents]
