"""Digests of what a write asks for. They are stored in receipts, so their recipe must never change."""

import hashlib
import json


def digest(value: object) -> str:
    """SHA-256 of canonical JSON, in which no two different values read alike."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def payload_digest(payload: object, *, account: str, client: str, policy_version: str) -> str:
    """Binds a payload to the account, the OAuth client and the settings under which it was written."""
    return digest(
        {
            "format": 1,
            "payload": payload,
            "account": account.lower(),
            "client": client,
            "policy": policy_version,
        }
    )
