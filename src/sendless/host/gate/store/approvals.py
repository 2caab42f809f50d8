"""The approval queue: an agent's requests for approval and its escalations, with their outcomes."""

import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from sendless.host.common.database import Database, Schema
from sendless.host.common.refusal import Refusal

FORMAT = 1
MAX_PENDING = 100  # of each kind, so that an agent cannot flood the approvers
RETENTION_SECONDS = 30 * 86400  # after expiry; the activity log is the permanent record

Kind = Literal["call", "send", "escalation"]
State = Literal[
    "pending", "denied", "expired",
    "approved",  # a call
    "sending", "held", "sent", "altered", "stale",  # a send
    "seen",  # an escalation
]  # fmt: skip

_SQL = """
CREATE TABLE IF NOT EXISTS requests (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, mailbox TEXT NOT NULL, tool TEXT NOT NULL, rule TEXT,
    digest TEXT NOT NULL, detail TEXT NOT NULL, created REAL NOT NULL, changed REAL NOT NULL,
    expires REAL NOT NULL, state TEXT NOT NULL, approver TEXT, outcome TEXT NOT NULL,
    redeemed INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS notices (name TEXT PRIMARY KEY, tries INTEGER NOT NULL, due REAL);
"""
SCHEMA = Schema(
    "approvals.sqlite",
    FORMAT,
    _SQL,
    risk="waiting requests, escalations and held sends are forgotten, and the agent has to ask again",
)


@dataclass(frozen=True)
class ApprovalRequest:
    id: str
    kind: Kind
    mailbox: str
    tool: str
    rule: str | None
    digest: str  # by which a repeat is recognized
    detail: Mapping[str, Any]  # may hold a draft's text, so it is erased when the request ends
    created: float
    changed: float
    expires: float
    state: State
    approver: str | None
    outcome: Mapping[str, Any]  # the approver's note, and a send's packet and receipt
    redeemed: bool

    @property
    def is_waiting(self) -> bool:
        return self.state in ("pending", "sending", "held")


class ApprovalQueue:
    """The queue within one transaction. Creating it expires the overdue requests."""

    def __init__(self, db: sqlite3.Connection, now: float) -> None:
        self._db, self.now = db, now
        overdue = "state IN ('pending', 'approved') AND NOT redeemed AND expires <= ?"
        db.execute(f"UPDATE requests SET state = 'expired', detail = '{{}}' WHERE {overdue}", [now])
        db.execute(
            "DELETE FROM requests WHERE state NOT IN ('sending', 'held') AND expires < ?",
            [now - RETENTION_SECONDS],
        )

    def get(self, request_id: str) -> ApprovalRequest | None:
        return next(iter(self._select("id = ?", request_id)), None)

    def waiting(self) -> list[ApprovalRequest]:
        return self._select("state IN ('pending', 'sending', 'held')")

    def unredeemed(self) -> list[ApprovalRequest]:
        return self._select("NOT redeemed AND kind != 'escalation'")

    def altered(self) -> list[ApprovalRequest]:
        return self._select("state = 'altered'")

    def submit(
        self,
        kind: Kind,
        mailbox: str,
        tool: str,
        rule: str | None,
        digest: str,
        detail: Mapping[str, Any],
        lifetime: int,
    ) -> ApprovalRequest:
        """Returns the existing request if an identical one is still open."""
        if existing := self._select("digest = ? AND NOT redeemed AND state != 'expired'", digest):
            return existing[0]
        if len(self._select("kind = ? AND state = 'pending'", kind)) >= MAX_PENDING:
            raise Refusal(
                f"{MAX_PENDING} of these already wait for a person. Ask again when they are decided."
            )
        times = {"created": self.now, "changed": self.now, "expires": self.now + lifetime}
        request = ApprovalRequest(
            secrets.token_hex(6), kind, mailbox, tool, rule, digest, detail,
            **times, state="pending", approver=None, outcome={}, redeemed=False,
        )  # fmt: skip
        return self.update(request)

    def update(self, request: ApprovalRequest, **changes: Any) -> ApprovalRequest:
        request = replace(request, changed=self.now, **changes)
        row = {**vars(request), "detail": json.dumps(request.detail), "outcome": json.dumps(request.outcome)}
        self._db.execute(f"REPLACE INTO requests VALUES ({', '.join(f':{name}' for name in row)})", row)
        return request

    def notices(self) -> dict[str, tuple[int, float | None]]:
        """By name: the number of tries, and the time of the next, which is None if there will be none."""
        return {name: (tries, due) for name, tries, due in self._db.execute("SELECT * FROM notices")}

    def save_notice(self, name: str, tries: int, due: float | None) -> None:
        self._db.execute("REPLACE INTO notices VALUES (?, ?, ?)", [name, tries, due])

    def delete_notice(self, name: str) -> None:
        self._db.execute("DELETE FROM notices WHERE name = ?", [name])

    def _select(self, where: str, *values: object) -> list[ApprovalRequest]:
        rows = self._db.execute(f"SELECT * FROM requests WHERE {where} ORDER BY created", values)
        return [_from_row(row) for row in rows]


@contextmanager
def requests_in(state: str, clock: Callable[[], float] = time.time) -> Iterator[ApprovalQueue]:
    with database_in(state).transaction() as db:
        yield ApprovalQueue(db, clock())


def expire_open_requests(db: sqlite3.Connection) -> set[str]:
    """For a restored copy, whose requests may have been decided and spent since. Escalations grant nothing.

    Returns the packet keys of the sends whose outcome is unknown.
    """
    still_open = "state IN ('pending', 'approved') AND NOT redeemed AND kind != 'escalation'"
    expire = f"UPDATE requests SET state = 'expired', detail = '{{}}', outcome = ? WHERE {still_open}"
    db.execute(expire, [json.dumps({"restored": True})])
    unknown = db.execute("SELECT outcome FROM requests WHERE state IN ('sending', 'held')")
    return {json.loads(outcome)["packet"]["key"] for [outcome] in unknown}


def database_in(state: str) -> Database:
    return Database(Path(state), SCHEMA, _unusable)


def _from_row(row: sqlite3.Row) -> ApprovalRequest:
    documents = {name: json.loads(row[name]) for name in ("detail", "outcome")}
    return ApprovalRequest(**{**dict(row), **documents, "redeemed": bool(row["redeemed"])})


def _unusable(path: Path, cause: object) -> Refusal:
    return Refusal(f"The gate cannot use its approvals, {path}: {cause}. Tell the operator.")
