"""The packet that a person approves, and the digest that binds it to a draft's bytes."""

import hashlib
import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Packet:
    account: str
    draft_id: str
    digest: str
    recipients: list[str]
    approver: str
    expires: int
    key: str  # valid for one send


@dataclass(frozen=True)
class RawMessage:
    """A draft or a sent message, as Gmail has it."""

    message_id: str
    thread_id: str
    raw: bytes

    def digest(self, account: str, draft_id: str) -> str:
        """Stored in receipts, so the way it is computed must never change."""
        return sha256_of([1, account.lower(), draft_id, self.thread_id, hashlib.sha256(self.raw).hexdigest()])


def sha256_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()
