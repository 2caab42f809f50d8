"""Sign a manifest, and check its signature, with `ssh-keygen -Y`."""

import re
import subprocess
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from sendless.errors import BadInput, os_errors
from sendless.site.text import read_text

NAMESPACE = "sendless-evidence"
_KEY = re.compile(r"(ssh|ecdsa|sk)-\S+\s+AAAA\S+")
_SIGNERS_HINT = "Give the signer's public key, such as id_ed25519.pub, or an allowed_signers file."


def sign(path: Path, key: Path) -> None:
    """Writes PATH.sig. Standard input is left alone, or ssh-keygen would not ask for a passphrase there."""
    done = _ssh_keygen("sign", "-n", NAMESPACE, "-f", key, path.absolute(), data=None)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].rstrip(".")
        step = "Name a private SSH key, or the .pub file of one that ssh-agent holds."
        raise BadInput(key, f"ssh-keygen cannot sign with this: {reason}.", step)


def require_usable(key: Path) -> None:
    """Before the work, so that it is not lost at the end."""
    with TemporaryDirectory() as folder:
        (trial := Path(folder, "trial")).touch()
        sign(trial, key)


def fingerprint(data: bytes, signature: Path) -> str | None:
    """Of the key that made the signature. None if it is not a signature of `data`."""
    done = _ssh_keygen("check-novalidate", "-n", NAMESPACE, "-s", signature, data=data)
    return None if done.returncode else done.stdout.split()[-1].decode()


def load_signers(path: Path) -> str:
    """In ssh-keygen's allowed_signers format. A bare public key gets the file's name for a principal."""
    lines = [line.strip() for line in read_text(path, _SIGNERS_HINT).splitlines()]
    keys = [line for line in lines if not line.startswith("#") and _KEY.search(line)]
    if not keys:
        raise BadInput(path, "There is no public key in OpenSSH's format in this file.", _SIGNERS_HINT)
    name = re.sub(r"[^\w.-]", "_", path.name)
    return "".join(f"{name} {line}\n" if _KEY.match(line) else f"{line}\n" for line in keys)


def signer(data: bytes, signature: Path, signers: str) -> str | None:
    """The principal among `signers` who made the signature, if any."""
    with NamedTemporaryFile("w", encoding="utf-8") as file:
        print(signers, file=file, flush=True)
        files = ("-f", file.name, "-s", signature)
        for principal in _ssh_keygen("find-principals", *files).stdout.decode().splitlines():
            if not _ssh_keygen("verify", "-n", NAMESPACE, "-I", principal, *files, data=data).returncode:
                return principal
    return None


def _ssh_keygen(*arguments: str | Path, data: bytes | None = b"") -> subprocess.CompletedProcess[bytes]:
    with os_errors("ssh-keygen", "Install OpenSSH's client."):
        return subprocess.run(["ssh-keygen", "-Y", *arguments], input=data, capture_output=True)
