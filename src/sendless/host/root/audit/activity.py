"""The activity logs: their hash chains for the audit, and their entries for `sendless log`.

A gate writes its own log, so the log is opened as the gate's user and never as root.
"""

import sqlite3
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sendless.host.common import hash_chain
from sendless.host.common.database import recovery
from sendless.host.root.audit import journal
from sendless.host.root.audit.facts import LogCheck, StoreCheck
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import AgentScope, EarlierHead, Scope
from sendless.host.root.audit.system import CollectionError

TIMEOUT_SECONDS = 600
PAGE_SIZE = 20_000


def collect(scope: Scope) -> dict[str, LogCheck]:
    checks = {}
    for agent in scope.agents:
        check = partial(_check_chain, Path(agent.activity_log), scope.earlier_heads.get(agent.name))
        checks[agent.name] = UserContext.for_login(agent.gate_user).run(check, TIMEOUT_SECONDS)
    return checks


def check_log(agent: AgentScope) -> StoreCheck:
    """For `reset-store`, to which a broken chain or a rewritten one is damage."""
    path = Path(agent.activity_log)
    try:
        chain = UserContext.for_login(agent.gate_user).run(partial(_check_chain, path, None), TIMEOUT_SECONDS)
        problem = chain.problem or journal.check(agent).problem
    except (CollectionError, OSError) as error:
        return StoreCheck(f"{path} could not be checked: {error}.", checked=False)
    return StoreCheck(problem and f"{path} is damaged: {problem}. {recovery(path)}.", bool(problem))


def _check_chain(path: Path, earlier: EarlierHead | None) -> LogCheck:
    since = hash_chain.Head(seq=earlier.seq, hash=earlier.hash, time=earlier.time) if earlier else None
    try:
        report = hash_chain.check(path, since, earlier.kept_from if earlier else "")
    except hash_chain.Unreadable as error:
        return LogCheck(0, None, f"{path} cannot be read: {error}", None)
    head, asked = dict(report["head"]) if report["head"] else None, earlier.hash if earlier else None
    return LogCheck(report["entries"], head, report["problem"], report["since"], asked)


@dataclass(frozen=True)
class LogRequest:
    gate_user: str
    path: str
    since: str
    until: str
    filters: dict[str, str]  # the values that an entry must have, by key
    # For a page after the first: where the last one stopped, and the last entry that the first one verified.
    after: hash_chain.Link | None = None
    head: hash_chain.Link | None = None

    def matches(self, entry: dict[str, Any]) -> bool:
        in_time = self.since <= entry["time"] <= self.until
        return in_time and all(entry[key] == value for key, value in self.filters.items())


@dataclass(frozen=True)
class LogPage:
    entries: list[dict[str, Any]]  # at most PAGE_SIZE
    problem: str | None = None
    head: hash_chain.Link | None = None


def read_log(request: LogRequest) -> LogPage:
    """The first page checks the whole chain. A later one checks its own part, which must end in that head."""
    try:
        return UserContext.for_login(request.gate_user).run(partial(read_page, request), TIMEOUT_SECONDS)
    except CollectionError as error:
        return LogPage([], f"its activity log cannot be read ({error}). Run `sendless verify`.")


def read_page(request: LogRequest) -> LogPage:
    try:
        with hash_chain.opened(Path(request.path)) as db:
            if request.after and request.head:
                return _later_page(db, request, request.after, request.head)
            return _first_page(db, request)
    except hash_chain.Unreadable as error:
        return LogPage([], f"its activity log, {request.path}, cannot be read: {error}.")
    except hash_chain.ChainBroken as broken:
        if request.after:
            return LogPage([], f"its activity log changed while it was read: {broken}. Run this again.")
        advice = f"None of it is shown. Find out who changed it. {recovery(Path(request.path))}."
        return LogPage([], f"its activity log, {request.path}, fails its check: {broken}. {advice}")


def _first_page(db: sqlite3.Connection, request: LogRequest) -> LogPage:
    entries: list[dict[str, Any]] = []
    entry = None
    for entry in hash_chain.walk(db):
        if len(entries) < PAGE_SIZE and request.matches(entry):
            entries.append(entry)
    return LogPage(entries, head=hash_chain.link_of(entry) if entry else None)


def _later_page(
    db: sqlite3.Connection, request: LogRequest, after: hash_chain.Link, head: hash_chain.Link
) -> LogPage:
    entries: list[dict[str, Any]] = []
    last = after
    for entry in hash_chain.walk_after(db, after):
        if entry["seq"] > head[0]:
            break
        if len(entries) == PAGE_SIZE:
            return LogPage(entries, head=head)
        last = hash_chain.link_of(entry)
        if request.matches(entry):
            entries.append(entry)
    if last != head:
        raise hash_chain.ChainBroken(f"entry {head[0]} was removed or rewritten")
    return LogPage(entries, head=head)
