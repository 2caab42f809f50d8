"""Steps that install a secret. The rotation log is written just before the rename, so it misses no swap."""

import json
import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from sendless.host.common import host_key
from sendless.host.common.lane_config import CREDENTIAL_NAME
from sendless.host.root.apply import rotation_log, system
from sendless.host.root.apply.files import Destination, WriteFile
from sendless.host.root.apply.step import Step, UploadStep

Credential = dict[str, Any]
PARTS = {"client": ("client_id", "client_secret"), "token": ("refresh_token",)}
REEXEC_SECONDS = 60


class LogRotation(Step):
    what: str
    name: str
    operator: str

    def run(self) -> None:
        rotation_log.append(self.what, self.name, self.operator)


class WriteLaneCredential(UploadStep):
    to: Destination
    lane: str
    operator: str

    def receive(self, content: Iterator[bytes]) -> None:
        plain, old = b"".join(content), _read_credential(self.to.path)
        new = json.loads(plain)
        _prepare_to_replace(self.to.path)
        with self.to.staged([encrypt(plain)]):
            for what, keys in PARTS.items():
                if old and any(old[key] != new[key] for key in keys):
                    rotation_log.append(what, self.lane, self.operator)


class WriteEncrypted(UploadStep):
    to: Destination
    credential_name: str
    on_change: LogRotation | None = None

    def receive(self, content: Iterator[bytes]) -> None:
        plain, old = b"".join(content), host_key.decrypt(self.to.path) if self.on_change else None
        _prepare_to_replace(self.to.path)
        with self.to.staged([encrypt(plain, self.credential_name)]):
            if self.on_change and old not in (None, plain):
                self.on_change.run()


class WriteSecretFile(WriteFile):
    on_change: LogRotation

    def before_rename(self, new: Path) -> None:
        if Path(self.to.path).is_file() and system.sha256_of(self.to.path) != self.sha256:
            self.on_change.run()


class GenerateGatewayToken(Step):
    to: Destination

    def run(self) -> None:
        self.to.write(f"OPENCLAW_GATEWAY_TOKEN={secrets.token_hex(32)}\n".encode())


def encrypt(plain: bytes, name: str = CREDENTIAL_NAME) -> bytes:
    return system.run("systemd-creds", "encrypt", "--with-key=host", f"--name={name}", "-", "-", stdin=plain)


def _prepare_to_replace(path: str) -> None:
    if os.path.exists(path) and host_key.decrypt(path) is None:
        _reexec_systemd()


@cache
def _reexec_systemd() -> None:
    """If the machine id changed since the boot, systemd may hold the old one, and would delete a new key."""
    system.run("systemctl", "daemon-reexec")
    for _ in range(REEXEC_SECONDS):  # The command returns before systemd listens again.
        with suppress(subprocess.CalledProcessError):
            system.run("systemctl", "show", "--property=Version")
            return
        time.sleep(1)


def read_credentials(paths: dict[str, str]) -> dict[str, Credential]:
    """By lane, so that `revoke` can end them at Google while Vault is down."""
    return {lane: found for lane, path in paths.items() if (found := _read_credential(path))}


def _read_credential(path: str) -> Credential | None:
    """None if it is missing or damaged."""
    try:
        values = json.loads(host_key.decrypt(path) or b"")
        return {key: values[key] for keys in PARTS.values() for key in keys}
    except (ValueError, LookupError, TypeError):
        return None
