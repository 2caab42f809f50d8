"""Checks a remote agent's bearer token. The host stores only its hash.

A token is 256 random bits, so plain SHA-256 cannot be brute-forced, and needs no salt or stretching.
"""

import hashlib
import hmac
import json
import logging
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from sendless.host.policy.model import StrictModel

log = logging.getLogger(__name__)


class TokenHash(StrictModel):
    format: Literal[1]
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


def stored_form(token: str) -> str:
    return json.dumps({"format": 1, "sha256": _digest(token)}) + "\n"


def verify(path: str, authorization: str) -> bool:
    """Whether this Authorization header holds the token.

    The file is read each time, so a rotation needs no restart and also applies to open connections.
    """
    scheme, _, token = authorization.partition(" ")
    try:
        stored = TokenHash.model_validate_json(Path(path).read_bytes())
    except (OSError, ValidationError):
        log.error("%s is missing, damaged or not in format 1, so no token works. Run `sendless apply`.", path)
        return False
    return hmac.compare_digest(_digest(token.strip()), stored.sha256) and scheme.lower() == "bearer"


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
