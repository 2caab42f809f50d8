"""Vault's unseal key and root token, encrypted under the passphrase. Neither is ever on disk in the clear."""

import base64
import json
import secrets
import unicodedata
from dataclasses import asdict, dataclass, field
from io import BytesIO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from sendless.errors import BadInput

MIN_CHARS = 12
SALT_BYTES, NONCE_BYTES = 16, 12
SCRYPT_N = 2**17  # each guess takes 128 MiB


@dataclass(frozen=True)
class Keys:
    unseal_key: str = field(repr=False)
    root_token: str = field(repr=False)


def check_strength(passphrase: str) -> None:
    if len(passphrase) < MIN_CHARS:
        raise BadInput(
            "passphrase",
            f"It has fewer than {MIN_CHARS} characters, and is all that guards a stolen copy of this Vault.",
            "Choose a longer one.",
        )


def encrypt(keys: Keys, passphrase: str) -> str:
    salt, nonce = secrets.token_bytes(SALT_BYTES), secrets.token_bytes(NONCE_BYTES)
    encrypted = _cipher(passphrase, salt).encrypt(nonce, json.dumps(asdict(keys)).encode(), None)
    return base64.b64encode(salt + nonce + encrypted).decode()


def decrypt(encoded: str, passphrase: str, place: object) -> Keys:
    try:
        data = BytesIO(base64.b64decode(encoded))
        salt, nonce, encrypted = data.read(SALT_BYTES), data.read(NONCE_BYTES), data.read()
        return Keys(**json.loads(_cipher(passphrase, salt).decrypt(nonce, encrypted, None)))
    except (InvalidTag, ValueError):
        raise BadInput(place, "The passphrase is wrong, or this file is damaged.", "Try again.") from None


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    # Keyboards differ in how they encode an accent.
    normalized = unicodedata.normalize("NFC", passphrase).encode()
    return AESGCM(Scrypt(salt, length=32, n=SCRYPT_N, r=8, p=1).derive(normalized))
