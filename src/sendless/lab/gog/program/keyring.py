"""The file keyring: gog's file names, locking and errors, with a simple cipher meant only for the lab."""

import base64
import fcntl
import hashlib
import hmac
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sendless.lab.gog.program.common import ERROR, Args, Failure, read_file, write_file

_PREFIX = "_gogcli_key_v1_"


class Keyring:
    def __init__(self, args: Args) -> None:
        self._folder = f"{args.folder('data')}/keyring"

    def names(self) -> list[str]:
        with self._locked():
            files = os.listdir(self._folder)
        encoded = [name.removeprefix(_PREFIX) for name in files if name.startswith(_PREFIX)]
        return sorted(base64.urlsafe_b64decode(name + "==").decode() for name in encoded)

    def get(self, name: str) -> Any:
        with self._locked():
            if not os.path.exists(self._path(name)):
                return None
            stored = base64.b64decode(read_file(self._path(name)))
        salt, tag, data = stored[:16], stored[16:48], stored[48:]
        key = _derive_key(salt)
        if not hmac.compare_digest(tag, hmac.digest(key, data, "sha256")):
            raise Failure(ERROR, "read encoded file keyring item: aes.KeyUnwrap(): integrity check failed.")
        return json.loads(_xor_keystream(key, data))

    def set(self, name: str, value: object) -> None:
        salt = os.urandom(16)
        key = _derive_key(salt)
        data = _xor_keystream(key, json.dumps(value).encode())
        with self._locked():
            write_file(self._path(name), base64.b64encode(salt + hmac.digest(key, data, "sha256") + data))

    def _path(self, name: str) -> str:
        return f"{self._folder}/{_PREFIX}{base64.urlsafe_b64encode(name.encode()).decode().rstrip('=')}"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        os.makedirs(self._folder, exist_ok=True)
        with open(f"{self._folder}/.lock", "a+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _derive_key(salt: bytes) -> bytes:
    if (passphrase := os.environb.get(b"GOG_KEYRING_PASSWORD")) is None:
        raise Failure(
            ERROR, "no TTY available for keyring file backend password prompt; set GOG_KEYRING_PASSWORD"
        )
    return hmac.digest(salt, passphrase, "sha256")


def _xor_keystream(key: bytes, data: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(data, hashlib.shake_256(key).digest(len(data)), strict=True))
