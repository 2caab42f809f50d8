"""What the local Vault keeps on disk."""

import json
import os
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from sendless.errors import BadInput

FORMAT = 1
LOOPBACK = "127.0.0.1"


def default_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "sendless/vault"


@dataclass(frozen=True)
class State:
    port: int
    locked_keys: str | None  # None until a first start has finished initializing


class Folder:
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
        document = {"format": FORMAT, "port": state.port, "locked_keys": state.locked_keys}
        self.write(self.state, json.dumps(document, indent=2) + "\n")

    def write(self, path: Path, text: str) -> None:
        """Whole or not at all, and for the owner alone."""
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=self.path, delete=False) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)

    def write_config(self, port: int) -> None:
        listener = {
            "address": f"{LOOPBACK}:{port}",
            "tls_cert_file": str(self.certificate),
            "tls_key_file": str(self.key),
        }
        config = {
            "storage": {"file": {"path": str(self.data)}},
            "listener": {"tcp": listener},
            "api_addr": f"https://{LOOPBACK}:{port}",
            "disable_clustering": True,
            "disable_mlock": True,  # it needs root
            "log_level": "warn",
        }
        self.write(self.config, json.dumps(config, indent=2, ensure_ascii=False))

    def write_certificate(self) -> None:
        """With TLS, another user who takes the port while Vault is down is given no key and no token."""
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "sendless vault")])
        certificate = (
            x509.CertificateBuilder(
                issuer_name=name,
                subject_name=name,
                public_key=key.public_key(),
                serial_number=x509.random_serial_number(),
                not_valid_before=now - timedelta(days=1),
                not_valid_after=now + timedelta(days=3650),
            )
            .add_extension(
                x509.SubjectAlternativeName([x509.IPAddress(ip_address(LOOPBACK))]), critical=False
            )
            .sign(key, hashes.SHA256())
        )
        pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
        self.write(self.key, key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain).decode())
        self.write(self.certificate, certificate.public_bytes(pem).decode())
