"""Steps that put a secret into place. The record comes just before the rename, so no swap lacks one."""

import json
import secrets
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sendless.host.common.lane_config import CREDENTIAL_NAME
from sendless.host.root.apply import files, rotation_log, system

Step = dict[str, Any]
PARTS = {"client": ("client_id", "client_secret"), "token": ("refresh_token",)}


def credential(step: Step, content: Iterable[bytes]) -> None:
    plain, old = b"".join(content), stored(step["path"])
    new = json.loads(plain)
    with files.staged(step, [encrypted(plain)]):
        for what, keys in PARTS.items():
            if old and any(old[key] != new[key] for key in keys):
                rotation_log.append(what, step["lane"], step["by"])


def encrypted_file(step: Step, content: Iterable[bytes]) -> None:
    with files.staged(step, [encrypted(b"".join(content), step["name"])]):
        pass


def recorded_file(step: Step, content: Iterable[bytes]) -> None:
    with files.staged(step, content) as staged:
        if Path(step["path"]).is_file() and system.digest(step["path"]) != system.digest(staged):
            rotation_log.append(step["what"], step["agent"], step["by"])


def gateway_token(step: Step) -> None:
    with files.staged(step, [f"OPENCLAW_GATEWAY_TOKEN={secrets.token_hex(32)}\n".encode()]):
        pass


def note(step: Step) -> None:
    rotation_log.append(step["what"], step["name"], step["by"])


def encrypted(plain: bytes, name: str = CREDENTIAL_NAME) -> bytes:
    command = ("systemd-creds", "encrypt", "--with-key=host", f"--name={name}", "-", "-")
    return system.run(*command, stdin=plain)


def stored(path: str | Path) -> dict[str, Any] | None:
    """None if the credential is missing or damaged."""
    try:
        values = json.loads(system.decrypted(path))
        return {key: values[key] for keys in PARTS.values() for key in keys}
    except (subprocess.CalledProcessError, ValueError, LookupError, TypeError):
        return None
