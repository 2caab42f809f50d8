"""The requests of one agent, and what became of them."""

import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from sendless.host.common.database import Database
from sendless.host.common.refusal import Refusal

FORMAT = 1
MOST_WAITING = 100  # of one kind: more would bury the one that matters
KEPT_SECONDS = 30 * 86400  # past its expiry. The activity log is the lasting record.

Kind = Literal["call", "send", "escalation"]
State = Literal[
    "pending", "denied", "expired",
    "approved",  # a call
    "sending", "held", "sent", "altered", "stale",  # a send
    "seen",  # an escalation
]  # fmt: skip

_SCHEMA = """
CREATE TABLE IF NOT EXISTS requests (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, mailbox TEXT NOT NULL, tool TEXT NOT NULL, rule TEXT,
    digest TEXT NOT NULL, detail TEXT NOT NULL, created REAL NOT NULL, changed REAL NOT NULL,
    expires REAL NOT NULL, state TEXT NOT NULL, approver TEXT, outcome TEXT NOT NULL,
    redeemed INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS notices (name TEXT PRIMARY KEY, tries INTEGER NOT NULL, due REAL);
"""


@dataclass(frozen=True)
class Request:
    id: str
    kind: Kind
    mailbox: str
    tool: str
    rule: str | None
    digest: str  # by which a repeat is recognized
    detail: Mapping[str, Any]  # may hold a draft's text, so it is erased once it is of no more use
    created: float
    changed: float
    expires: float
    state: State
    approver: str | None
    outcome: Mapping[str, Any]  # the approver's note, and a send's packet and receipt
    redeemed: bool

    @property
    def waits_for_a_person(self) -> bool:
        return self.state in ("pending", "sending", "held")


class Requests:
    """One transaction's view."""

    def __init__(self, db: sqlite3.Connection, now: float) -> None:
        self._db, self.now = db, now
        lapsed = "state IN ('pending', 'approved') AND NOT redeemed AND expires <= ?"
        db.execute(f"UPDATE requests SET state = 'expired', detail = '{{}}' WHERE {lapsed}", [now])
        db.execute(
            "DELETE FROM requests WHERE state NOT IN ('sending', 'held') AND expires < ?",
            [now - KEPT_SECONDS],
        )

    def get(self, request_id: str) -> Request | None:
        return next(iter(self._select("id = ?", request_id)), None)

    def waiting(self) -> list[Request]:
        return self._select("state IN ('pending', 'sending', 'held')")

    def unredeemed(self) -> list[Request]:
        return self._select("NOT redeemed AND kind != 'escalation'")

    def altered(self) -> list[Request]:
        return self._select("state = 'altered'")

    def file(
        self,
        kind: Kind,
        mailbox: str,
        tool: str,
        rule: str | None,
        digest: str,
        detail: Mapping[str, Any],
        lasts: int,
    ) -> Request:
        """A repeat gets the request that is already there."""
        if same := self._select("digest = ? AND NOT redeemed AND state != 'expired'", digest):
            return same[0]
        if len(self._select("kind = ? AND state = 'pending'", kind)) >= MOST_WAITING:
            raise Refusal(
                f"{MOST_WAITING} of these already wait for a person. Ask again when they are decided."
            )
        times = {"created": self.now, "changed": self.now, "expires": self.now + lasts}
        request = Request(
            secrets.token_hex(6), kind, mailbox, tool, rule, digest, detail,
            **times, state="pending", approver=None, outcome={}, redeemed=False,
        )  # fmt: skip
        return self.change(request)

    def change(self, request: Request, **changes: Any) -> Request:
        request = replace(request, changed=self.now, **changes)
        row = {**vars(request), "detail": json.dumps(request.detail), "outcome": json.dumps(request.outcome)}
        self._db.execute(f"REPLACE INTO requests VALUES ({', '.join(f':{name}' for name in row)})", row)
        return request

    def notices(self) -> dict[str, tuple[int, float | None]]:
        """How often each was tried, and when it may be tried again, if ever."""
        return {name: (tries, due) for name, tries, due in self._db.execute("SELECT * FROM notices")}

    def note_notice(self, name: str, tries: int, due: float | None) -> None:
        self._db.execute("REPLACE INTO notices VALUES (?, ?, ?)", [name, tries, due])

    def forget_notice(self, name: str) -> None:
        self._db.execute("DELETE FROM notices WHERE name = ?", [name])

    def _select(self, where: str, *values: object) -> list[Request]:
        rows = self._db.execute(f"SELECT * FROM requests WHERE {where} ORDER BY created", values)
        return [_request(row) for row in rows]


@contextmanager
def requests_in(state: str, clock: Callable[[], float] = time.time) -> Iterator[Requests]:
    with Database(Path(state, "approvals.sqlite"), FORMAT, _SCHEMA, _unusable).transaction() as db:
        yield Requests(db, clock())


def _request(row: sqlite3.Row) -> Request:
    columns = dict(row)
    columns.update(
        {name: json.loads(row[name]) for name in ("detail", "outcome")}, redeemed=bool(row["redeemed"])
    )
    return Request(**columns)


def _unusable(problem: str) -> Refusal:
    return Refusal(f"The gate cannot use its approvals, {problem}. Tell the operator.")
