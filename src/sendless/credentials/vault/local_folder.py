"""What the local Vault keeps on disk."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path

from sendless.credentials.certificate import KeyPair
from sendless.errors import BadInput
from sendless.site.text import write_atomically

FORMAT = 1
LOOPBACK = "127.0.0.1"


def default_folder(env: Mapping[str, str] = os.environ) -> Path:
    home = env.get("HOME") or Path.home()
    return Path(env.get("XDG_DATA_HOME") or Path(home, ".local/share"), "sendless/vault")


@dataclass(frozen=True)
class State:
    port: int
    locked_keys: str | None  # None until a first start has finished initializing


class VaultFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.state, self.data = self.path / "vault.json", self.path / "data"
        self.config, self.log = self.path / "server.json", self.path / "server.log"
        self.certificate, self.key = self.path / "tls.crt", self.path / "tls.key"
        self.pid, self.env = self.path / "server.pid", self.path / "env"

    def read_state(self) -> State | None:
        """None if no Vault was ever started here."""
        restore = "Restore the folder from a backup, or name a new one with --dir."
        if not self.state.exists():
            if self.path.is_dir() and any(self.path.iterdir()):
                raise BadInput(self.path, f"This holds files, but no {self.state.name}.", restore)
            return None
        try:
            stored = json.loads(self.state.read_bytes())
            if stored["format"] != FORMAT:
                raise BadInput(self.state, f"This is not in format {FORMAT}.", "Upgrade sendless.")
            return State(int(stored["port"]), stored["locked_keys"])
        except (ValueError, LookupError, TypeError):
            raise BadInput(self.state, "This is damaged.", restore) from None

    def write_state(self, state: State) -> None:
        self.write(self.state, json.dumps({"format": FORMAT, **asdict(state)}, indent=2) + "\n")

    def write(self, path: Path, text: str) -> None:
        write_atomically(path, text.encode(), 0o600)

    def prepare(self, state: State) -> None:
        """Write what the server needs to start."""
        self.path.chmod(0o700)
        self.write_state(state)
        # TLS keeps the unseal key and tokens from another user who binds the port while Vault is down.
        pair = KeyPair.self_signed(LOOPBACK, timedelta(days=3650))
        self.write(self.key, pair.key_pem)
        self.write(self.certificate, pair.chain_pem)
        address = f"{LOOPBACK}:{state.port}"
        listener = {"address": address, "tls_cert_file": str(self.certificate), "tls_key_file": str(self.key)}
        config = {
            "storage": {"file": {"path": str(self.data)}},
            "listener": {"tcp": listener},
            "api_addr": f"https://{address}",
            "disable_clustering": True,
            "disable_mlock": True,  # it needs root
            "log_level": "warn",
        }
        self.write(self.config, json.dumps(config, indent=2, ensure_ascii=False))
