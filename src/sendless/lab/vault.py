"""A real Vault in development mode, with TLS, on loopback. It needs no root."""

import json
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import hvac

from sendless.artifacts.vault import vault_program
from sendless.lab.processes import Argument, wait_for_start

MOUNT = "secret"


@dataclass(frozen=True)
class Vault:
    """KV version 2 is mounted at `secret`, and `token` is the root token."""

    address: str
    ca: Path
    token: str = field(repr=False)
    unseal_key: str = field(repr=False)

    @classmethod
    def open(cls, directory: Path) -> Self:
        return cls(ca=directory / "vault-ca.pem", **json.loads((directory / "vault.json").read_text()))

    @property
    def env(self) -> dict[str, str]:
        return {"VAULT_ADDR": self.address, "VAULT_TOKEN": self.token, "VAULT_CACERT": str(self.ca)}

    @cached_property
    def client(self) -> hvac.Client:
        client = hvac.Client(self.address, self.token, verify=str(self.ca))
        client.session.trust_env = False
        return client

    def put(self, path: str, data: dict[str, Any]) -> None:
        self.client.secrets.kv.v2.create_or_update_secret(path, data, mount_point=MOUNT)

    def get(self, path: str) -> dict[str, Any]:
        kv = self.client.secrets.kv.v2
        response = kv.read_secret_version(path, mount_point=MOUNT, raise_on_deleted_version=True)
        return dict(response["data"]["data"])

    @contextmanager
    def sealed(self) -> Iterator[None]:
        self.client.sys.seal()
        try:
            yield
        finally:
            self.client.sys.submit_unseal_key(self.unseal_key)


def server_command(directory: Path) -> tuple[list[Argument], Path]:
    """The command that starts a Vault in `directory`, and the log that its output must go to."""
    directory.mkdir(mode=0o700, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [f"-dev-tls-cert-dir={directory}", f"-dev-listen-address=127.0.0.1:{port}"]
    # The operator's VAULT_* settings belong to another Vault.
    command: list[Argument] = ["env", "-i", f"HOME={directory}", vault_program(), "server", "-dev-tls"]
    return [*command, "-dev-no-store-token", *options], directory / "vault.log"


def wait_for_vault(log: Path, alive: Callable[[], object]) -> Vault:
    """Wait for Vault's startup banner, and save its address and keys for `Vault.open`."""
    banner = re.compile(
        r"VAULT_ADDR='(?P<address>[^']+)'.*Unseal Key: (?P<unseal_key>\S+)\s+Root Token: (?P<token>\S+)\n",
        re.DOTALL,
    )
    wait_for_start("Vault", log, lambda: banner.search(log.read_text()), alive)
    match = next(banner.finditer(log.read_text()))
    log.with_name("vault.json").write_text(json.dumps(match.groupdict()))
    return Vault.open(log.parent)
