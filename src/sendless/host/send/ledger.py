"""The send lane's record of every packet. A send is `held` before it begins, in case of a crash."""

import json
import sqlite3
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from sendless.host.common.database import Database, Schema
from sendless.host.common.send_packet import Packet
from sendless.host.common.wire import Code, LaneError

FORMAT = 1

# "altered" means that the mail was sent, and its copy in Sent differs from what was approved.
State = Literal["offered", "held", "sent", "altered", "not_sent"]

_SQL = """
CREATE TABLE IF NOT EXISTS sends (
    key TEXT PRIMARY KEY, draft_id TEXT NOT NULL, expires INTEGER NOT NULL, packet TEXT NOT NULL,
    fingerprint TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL DEFAULT '', time REAL,
    message_id TEXT, proved INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX IF NOT EXISTS once_per_draft ON sends (draft_id)
    WHERE state IN ('held', 'sent', 'altered');
"""
SCHEMA = Schema(
    "sends.sqlite",
    FORMAT,
    _SQL,
    risk="a send whose outcome was unknown is offered again, so look in Sent before approving it",
)


@dataclass(frozen=True)
class Send:
    packet: Packet
    fingerprint: dict[str, str]  # of the draft that the approver saw
    state: State
    reason: str
    time: float  # when it was approved
    message_id: str | None  # in Sent
    proved: bool

    def receipt(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if name != "fingerprint"}


class Ledger:
    def __init__(self, folder: str) -> None:
        self._database = Database(Path(folder), SCHEMA, _unusable)

    def check(self) -> None:
        """Read the whole file for damage."""
        self._database.check(again=True)

    def offer(self, packet: Packet, fingerprint: dict[str, str], now: float) -> None:
        """Record a packet that is shown to an approver, and delete the expired ones that nobody approved."""
        documents = json.dumps(asdict(packet)), json.dumps(fingerprint)
        with self._database.transaction() as db:
            db.execute("DELETE FROM sends WHERE state = 'offered' AND expires < ?", [now])
            db.execute(
                "INSERT INTO sends (key, draft_id, expires, packet, fingerprint, state)"
                " VALUES (?, ?, ?, ?, ?, 'offered')",
                [packet.key, packet.draft_id, packet.expires, *documents],
            )

    def record(self, send: Send, state: State, reason: str, **changes: object) -> Send:
        row = {"state": state, "reason": reason, **changes}
        update = f"UPDATE sends SET {', '.join(f'{name} = ?' for name in row)} WHERE key = ? RETURNING *"
        with self._database.transaction() as db:
            [after] = map(_from_row, db.execute(update, [*row.values(), send.packet.key]))
        return after

    def find(self, key: str) -> Send | None:
        return next(iter(self._select("key = ?", key)), None)

    def begun(self, draft_id: str) -> Send | None:
        """The send of this draft that has happened, or may have."""
        started = self._select("draft_id = ? AND state IN ('held', 'sent', 'altered')", draft_id)
        return next(iter(started), None)

    def claims(self, message_id: str) -> bool:
        """Whether a send already accounts for this message in Sent."""
        return bool(self._select("message_id = ?", message_id))

    def _select(self, where: str, *values: object) -> list[Send]:
        with self._database.transaction() as db:
            return [_from_row(row) for row in db.execute(f"SELECT * FROM sends WHERE {where}", values)]


def rows_to_restore(db: sqlite3.Connection, approved: Collection[str]) -> list[list[object]]:
    """From a backup. An offered packet is dropped, unless it was approved and so may have been sent since."""
    db.executemany(
        "UPDATE OR IGNORE sends SET state = 'held', reason = 'It was under way at the time of a backup.',"
        " time = expires WHERE state = 'offered' AND key = ?",
        [[key] for key in approved],
    )
    return [list(row) for row in db.execute("SELECT * FROM sends WHERE state != 'offered'")]


def _from_row(row: sqlite3.Row) -> Send:
    packet, fingerprint = Packet(**json.loads(row["packet"])), json.loads(row["fingerprint"])
    state, reason, time = row["state"], row["reason"], row["time"] or 0
    return Send(packet, fingerprint, state, reason, time, row["message_id"], bool(row["proved"]))


def _unusable(path: Path, cause: object) -> LaneError:
    return LaneError(Code.FAILED, f"The send lane cannot use its ledger, {path}: {cause}.")
