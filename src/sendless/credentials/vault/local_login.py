"""Finds the login that `vault start` saved, so that nobody has to source it."""

import os
import shlex
import stat
from collections.abc import Mapping

from sendless.credentials.vault.local_folder import LOOPBACK, VaultFolder, default_folder
from sendless.errors import BadInput
from sendless.progress import progress

START = "Run `sendless vault start`."


def started_folder(env: Mapping[str, str]) -> VaultFolder | None:
    """The default folder, if a Vault was started there. Any VAULT_* variable means that another is wanted."""
    if any(name.startswith("VAULT_") and value.strip() for name, value in env.items()):
        return None
    folder = VaultFolder(default_folder(env))
    return folder if os.path.exists(folder.state) else None


def local_login(env: Mapping[str, str]) -> dict[str, str]:
    """Its VAULT_* settings, or none. The file is parsed and never run, and can name only loopback."""
    if not (folder := started_folder(env)):
        return {}
    damaged = BadInput(folder.env, "This is not as `vault start` wrote it.", START)
    try:
        with folder.env.open(encoding="utf-8") as file:
            status = os.fstat(file.fileno())
            words = dict(word.split("=", 1) for word in shlex.split(file.read()) if "=" in word)
    except FileNotFoundError:
        raise BadInput(f"The Vault in {folder.path}", "It is stopped.", START) from None
    except (OSError, ValueError):
        raise damaged from None
    if status.st_uid != os.geteuid() or stat.S_IMODE(status.st_mode) & 0o077:
        raise BadInput(folder.env, "This holds a token, and is not yours alone.", START)
    address = words.get("VAULT_ADDR", "")
    if not (address.removeprefix(f"https://{LOOPBACK}:").isdecimal() and words.get("VAULT_TOKEN")):
        raise damaged
    progress.print(f"VAULT_ADDR is not set, so this uses the Vault in {folder.path}.", style="dim")
    return {
        "VAULT_ADDR": address,
        "VAULT_CACERT": str(folder.certificate),
        "VAULT_TOKEN": words["VAULT_TOKEN"],
    }
