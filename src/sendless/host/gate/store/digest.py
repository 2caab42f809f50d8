"""Digests of writes. Receipts store them, so the way they are computed must never change."""

import hashlib
import json


def digest(value: object) -> str:
    """SHA-256 of the value as canonical JSON."""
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
