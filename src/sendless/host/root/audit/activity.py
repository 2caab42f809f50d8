"""The activity logs: their hash chains for the audit, and their entries for `sendless log`.

A gate writes its own log, so the log is opened as the gate's user and never as root.
"""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sendless.host.common import hash_chain
from sendless.host.root.audit.facts import LogCheck
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import EarlierHead, Scope
from sendless.host.root.audit.system import CollectionError

TIMEOUT_SECONDS = 600
PAGE_SIZE = 20_000


def collect(scope: Scope) -> dict[str, LogCheck]:
    checks = {}
    for agent in scope.agents:
        check = partial(_check_chain, Path(agent.activity_log), scope.earlier_heads.get(agent.name))
        checks[agent.name] = UserContext.for_login(agent.gate_user).run(check, TIMEOUT_SECONDS)
    return checks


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
    after_seq: int = 0


@dataclass(frozen=True)
class LogPage:
    entries: list[dict[str, Any]]  # at most PAGE_SIZE
    problem: str | None = None


def read_log(request: LogRequest) -> LogPage:
    try:
        gate = UserContext.for_login(request.gate_user)
        return LogPage(gate.run(partial(_select_entries, request), TIMEOUT_SECONDS))
    except CollectionError as error:
        return LogPage([], f"its activity log cannot be read ({error}). Run `sendless verify`.")


def _select_entries(request: LogRequest) -> list[dict[str, Any]]:
    where = ["seq > ?", "json_extract(entry, '$.time') BETWEEN ? AND ?"]
    values = [request.after_seq, request.since, request.until]
    for key, value in request.filters.items():
        where.append("json_extract(entry, ?) = ?")
        values += [f"$.{key}", value]
    query = f"SELECT entry, hash FROM entries WHERE {' AND '.join(where)} ORDER BY seq LIMIT {PAGE_SIZE}"
    try:
        with hash_chain.opened(Path(request.path)) as db:
            return [{**json.loads(entry), "hash": digest} for entry, digest in db.execute(query, values)]
    except hash_chain.Unreadable as error:
        raise CollectionError(str(error)) from None
