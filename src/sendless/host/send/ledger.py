"""The runner's record of every packet. A send is `held` before it begins, so a crash leaves the truth."""

import json
import sqlite3
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from sendless.host.common.database import Database
from sendless.host.common.send_packet import Packet
from sendless.host.common.wire import Code, LaneError

FORMAT = 1

# "altered" mail has left, and its copy in Sent is not what was approved.
State = Literal["offered", "held", "sent", "altered", "not_sent"]

_SCHEMA = """
CREATE TABLE IF NOT EXISTS sends (
    key TEXT PRIMARY KEY, draft_id TEXT NOT NULL, expires INTEGER NOT NULL, packet TEXT NOT NULL,
    fingerprint TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL DEFAULT '', time REAL,
    message_id TEXT, proved INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX IF NOT EXISTS once_per_draft ON sends (draft_id)
    WHERE state IN ('held', 'sent', 'altered');
"""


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
        self._database = Database(Path(folder, "sends.sqlite"), FORMAT, _SCHEMA, _unusable)

    def offer(self, packet: Packet, fingerprint: dict[str, str], now: float) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM sends WHERE state = 'offered' AND expires < ?", [now])
            db.execute(
                "INSERT INTO sends (key, draft_id, expires, packet, fingerprint, state)"
                " VALUES (?, ?, ?, ?, ?, 'offered')",
                [
                    packet.key,
                    packet.draft_id,
                    packet.expires,
                    *map(json.dumps, (asdict(packet), fingerprint)),
                ],
            )

    def record(self, send: Send, state: State, reason: str, **changes: object) -> Send:
        row = {"state": state, "reason": reason, **changes}
        update = f"UPDATE sends SET {', '.join(f'{name} = ?' for name in row)} WHERE key = ? RETURNING *"
        with self._database.transaction() as db:
            [after] = map(_send, db.execute(update, [*row.values(), send.packet.key]))
        return after

    def find(self, key: str) -> Send | None:
        return next(iter(self._sends("key = ?", key)), None)

    def begun(self, draft_id: str) -> Send | None:
        """The send of this draft that has happened, or may have."""
        return next(
            iter(self._sends("draft_id = ? AND state IN ('held', 'sent', 'altered')", draft_id)), None
        )

    def claims(self, message_id: str) -> bool:
        return bool(self._sends("message_id = ?", message_id))

    def _sends(self, where: str, *values: object) -> list[Send]:
        with self._database.transaction() as db:
            return [_send(row) for row in db.execute(f"SELECT * FROM sends WHERE {where}", values)]


def _send(row: sqlite3.Row) -> Send:
    packet, fingerprint = Packet(**json.loads(row["packet"])), json.loads(row["fingerprint"])
    return Send(
        packet,
        fingerprint,
        row["state"],
        row["reason"],
        row["time"] or 0,
        row["message_id"],
        bool(row["proved"]),
    )


def _unusable(problem: str) -> LaneError:
    return LaneError(Code.FAILED, f"The send lane cannot use its ledger, {problem}.")
