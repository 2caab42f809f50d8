"""The age and SSH keys that a backup is encrypted to, and the private key that opens it."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

from cryptography.hazmat.primitives import serialization
from pyrage import IdentityError, RecipientError, ssh, x25519

from sendless.errors import BadInput
from sendless.site.text import read_text

Recipient: TypeAlias = x25519.Recipient | ssh.Recipient
Identity: TypeAlias = x25519.Identity | ssh.Identity

# In authorized_keys, options may come before a key.
_PUBLIC_KEY = re.compile(r"^age1\S+|(?<!\S)ssh-(?:ed25519|rsa)\s+\S+")
_KINDS = "an age key (age1…), an ssh-ed25519 key or an ssh-rsa key of 2048 to 4096 bits"


def recipients(given: str) -> list[Recipient]:
    """`given` is a public key or the name of a file of them. No error quotes a key: it may be private."""
    if re.match(r"\s*(age1\w+\s*$|[\w@.-]+\s+AAAA|AGE-SECRET-KEY-|-----BEGIN)", given):
        return [_recipient("--encrypt-to", given.strip())]
    text = read_text(Path(given), "Give a public key, or a file of them.")
    if not (found := [_recipient(f"{given}: line {number}", line) for number, line in _lines(text)]):
        raise BadInput(given, "This file has no key.", f"Put in it {_KINDS}.")
    return found


def identities(path: Path, ask_passphrase: Callable[[], str]) -> list[Identity]:
    text = read_text(path, "Name the file of a private key.")
    lines = [line for _, line in _lines(text)]
    try:
        if "PRIVATE KEY-----" in text:
            return [_ssh_identity("\n".join([*lines, ""]).encode(), ask_passphrase)]
        if lines:
            return [x25519.Identity.from_str(line) for line in lines]
    except (IdentityError, ValueError):
        pass
    cause = "This is not a private age, ssh-ed25519 or ssh-rsa key, or the passphrase is wrong."
    raise BadInput(path, cause, "Name the file that age-keygen or ssh-keygen wrote, and not its .pub.")


def _recipient(place: str, line: str) -> Recipient:
    if "SECRET-KEY" in line or "PRIVATE KEY" in line:
        raise BadInput(place, "This is a private key.", "Give its .pub, or what `age-keygen -y` prints.")
    try:
        if found := _PUBLIC_KEY.search(line):
            key = " ".join(found[0].split())
            return (x25519 if key.startswith("age1") else ssh).Recipient.from_str(key)
    except RecipientError:
        pass
    raise BadInput(place, "This is not a public key that age can encrypt to.", f"Give {_KINDS}.")


def _ssh_identity(data: bytes, ask_passphrase: Callable[[], str]) -> Identity:
    try:
        return ssh.Identity.from_buffer(data)
    except IdentityError as error:
        if "must be decrypted" not in str(error):
            raise
    key = serialization.load_ssh_private_key(data, ask_passphrase().encode())
    plain = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    return ssh.Identity.from_buffer(key.private_bytes(*plain))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            yield number, line
