"""Detect a credential by its content. Only its kind is reported, never its value."""

import base64
import binascii
import hashlib
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

HEAD_BYTES = 32 << 10  # how much of each file is searched

# A value that a manual or a script would show, such as $PASSWORD or <secret>, is not a credential.
VALUE = (
    rb"""[ \t]*["']?(?![$<{%.*]|your|change|example|xxx|process\.|os\.)[^\s"'(\\]{6,}["']?[ \t,;]*(?:$|\0)"""
)

SMTP_PASSWORD = ("smtp", "an SMTP password", b"smtp")

# kind, description, a lower-case keyword that is a quick first filter, and the pattern, which `re` compiles
# only if a file has the keyword
PATTERNS = (
    ("google", "a gog keyring entry", b"eyjhbgcioijqqkvt", rb"\AeyJhbGciOiJQQkVTMi[\w-]+(\.[\w-]+){4}"),
    ("google", "a Google refresh token", b"1//", rb"(?<![\w/])1//[\w-]{30,}"),
    ("google", "a Google access token", b"ya29.", rb"\bya29\.[\w-]{30,}"),
    ("google", "a Google client secret", b"gocspx-", rb"GOCSPX-[\w-]{20,}"),
    ("google", "a Google client secret", b"googleusercontent", rb'"client_secret"\s*:\s*"[\w-]{20,}"'),
    ("google", "a Google service-account key", b"gserviceaccount", rb"PRIVATE KEY-----\\n[\w+/]{40}"),
    ("google", "a gog keyring passphrase", b"gog_keyring_password", rb"GOG_KEYRING_PASSWORD=" + VALUE),
    ("bearer", "a remote agent's token", b"sendless_bearer_", rb"sendless_bearer_[0-9a-f]{64}"),
    ("google", "a Vault token", b"hvs.", rb"\bhvs\.[\w-]{24,}"),
    (*SMTP_PASSWORD, rb"(?i)(?:^|\0)(?:export |set )?\w*smtp_?pass(?:word)? ?=" + VALUE),
    ("smtp", "an SMTP password in a URL", b"smtp", rb"smtps?://[^\s:/]+:(?![$<{]|pass)[^\s@/]{6,}@\w"),
    (*SMTP_PASSWORD, rb"^machine\s+\S*smtp\S*\s+login\s+\S+\s+password\s" + VALUE),
    (*SMTP_PASSWORD, rb"(?s)^host[ \t]+\S*smtp\S*$.{0,500}?^password[ \t]" + VALUE),
    (*SMTP_PASSWORD, rb"^\[?[\w.-]*smtp[\w.-]*\]?(?::\d+)?[ \t:]+[^\s:]+@[^\s:]+:" + VALUE),
    ("smtp", "an SMTP password", b"authpass", rb"^AuthPass=" + VALUE),
)
KEYWORDS = tuple({keyword for _, _, keyword, _ in PATTERNS})

# In a mail client's own settings, any password or password command is enough to send.
MAIL_SETTINGS = re.compile(r"/(\.?(msmtprc|esmtprc|(neo)?muttrc|mailrc)|(msmtp|himalaya|aerc)/[^/]+)$")
PASSWORD = re.compile(rb"(?im)^[^#\n]*(passw|smtp_pass|auth\.(raw|cmd))")

# Libraries show made-up credentials in their code and manuals.
LIBRARY = re.compile(r"/(node_modules|site-packages|dist-packages)/.*\.([cm]?[jt]s|map|mdx?|pyc?)$")

SSH_KEY = b"-----BEGIN OPENSSH PRIVATE KEY-----"
PEM_KEY = re.compile(rb"-----BEGIN (?:EC |RSA )?PRIVATE KEY-----([A-Za-z0-9+/=\s]+)-----END")
# In PKCS #8 these bytes lie within a P-256 or P-384 key's secret, or an RSA key's modulus. So each of the
# other encodings of that key has them too.
KEY_MARK = slice(40, 64)


def is_library(path: str) -> bool:
    return ("/node_modules/" in path or "-packages/" in path) and bool(LIBRARY.search(path))


def recognise(path: str, head: bytes) -> tuple[str, str] | None:
    """The kind of credential in a file or an environment that starts with `head`, and its description."""
    if head.startswith(SSH_KEY):
        return ("ssh-key", ssh_fingerprint(key)) if (key := _public_key(head)) else None
    if "/_gogcli_key_" in path:
        return "google", "a gog keyring entry"
    lowered = head.lower()
    if present := [keyword for keyword in KEYWORDS if lowered.find(keyword) >= 0]:  # `in` is slower
        for kind, description, keyword, pattern in PATTERNS:
            if keyword in present and re.search(pattern, head, re.MULTILINE):
                return kind, description
    if MAIL_SETTINGS.search(path) and PASSWORD.search(head):
        return "smtp", "a mail client's password"
    return None


def tls_key_mark(pem: bytes) -> bytes | None:
    """What tells this private key from any other. It is a secret."""
    return next((key[KEY_MARK] for key in _private_keys(pem) if len(key) >= KEY_MARK.stop), None)


def holds_tls_key(head: bytes, mark: bytes) -> bool:
    return any(mark in key for key in _private_keys(head))


def _private_keys(text: bytes) -> Iterator[bytes]:
    for encoded in PEM_KEY.findall(text):
        with suppress(binascii.Error):
            yield base64.b64decode(encoded)


def ssh_fingerprint(public_key: bytes) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(public_key).digest()).decode().rstrip("=")


def _public_key(private_key: bytes) -> bytes | None:
    """OpenSSH stores it in the clear, after the names of the cipher and the key derivation."""
    try:
        rest = base64.b64decode(private_key.split(b"-----")[2])[len(b"openssh-key-v1\0") :]
        for _ in range(3):
            rest = rest[4 + struct.unpack_from(">I", rest)[0] :]
        return rest[8 : 8 + struct.unpack_from(">I", rest, 4)[0]]
    except (binascii.Error, struct.error):
        return None
