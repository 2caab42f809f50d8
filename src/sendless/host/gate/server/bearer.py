"""The agent's token as a host keeps it: a hash, and nothing else.

A token is 256 random bits, so a plain SHA-256 cannot be searched, and needs no salt or stretching.
"""

import hashlib
import hmac
import json
import logging
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from sendless.host.policy.model import Model

log = logging.getLogger(__name__)


class Stored(Model):
    format: Literal[1]
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


def stored_form(token: str) -> str:
    return json.dumps({"format": 1, "sha256": _digest(token)}) + "\n"


def opens(path: str, authorization: str) -> bool:
    """Whether this Authorization header holds the token.

    The file is read each time, so a rotation needs no restart and also holds on connections that are open.
    """
    scheme, _, token = authorization.partition(" ")
    try:
        stored = Stored.model_validate_json(Path(path).read_bytes())
    except (OSError, ValidationError):
        log.error("%s is missing, damaged or not in format 1, so no token works. Run `sendless apply`.", path)
        return False
    return hmac.compare_digest(_digest(token.strip()), stored.sha256) and scheme.lower() == "bearer"


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
