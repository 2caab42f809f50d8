"""Vault's unseal key and root token, encrypted under the passphrase. Neither is ever on disk in the clear."""

import base64
import json
import secrets
import unicodedata
from dataclasses import asdict, dataclass, field

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from sendless.errors import BadInput

SHORTEST = 12
SALT, NONCE = 16, 12
COST = 2**17  # scrypt's N: 128 MiB for each guess


@dataclass(frozen=True)
class Keys:
    unseal_key: str = field(repr=False)
    root_token: str = field(repr=False)


def check_new(passphrase: str) -> None:
    if len(passphrase) < SHORTEST:
        raise BadInput(
            "passphrase",
            f"It has fewer than {SHORTEST} characters, and is all that guards a stolen copy of this Vault.",
            "Choose a longer one.",
        )


def lock(keys: Keys, passphrase: str) -> str:
    salt, nonce = secrets.token_bytes(SALT), secrets.token_bytes(NONCE)
    encrypted = _cipher(passphrase, salt).encrypt(nonce, json.dumps(asdict(keys)).encode(), None)
    return base64.b64encode(salt + nonce + encrypted).decode()


def unlock(locked: str, passphrase: str, place: object) -> Keys:
    try:
        data = base64.b64decode(locked)
        salt, nonce, encrypted = data[:SALT], data[SALT : SALT + NONCE], data[SALT + NONCE :]
        return Keys(**json.loads(_cipher(passphrase, salt).decrypt(nonce, encrypted, None)))
    except (InvalidTag, ValueError):
        raise BadInput(place, "The passphrase is wrong, or this file is damaged.", "Try again.") from None


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    # Keyboards differ in how they encode an accent.
    typed = unicodedata.normalize("NFC", passphrase).encode()
    return AESGCM(Scrypt(salt, length=32, n=COST, r=8, p=1).derive(typed))
