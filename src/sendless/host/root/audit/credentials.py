"""Know a credential by what is in it. Only its kind is reported, never its value."""

import base64
import binascii
import re
import struct

from sendless.host.root.audit.accounts import fingerprint

HEAD = 32 << 10  # how much of each file is searched

# A value that a manual or a script would show, such as $PASSWORD or <secret>, is no credential.
VALUE = (
    rb"""[ \t]*["']?(?![$<{%.*]|your|change|example|xxx|process\.|os\.)[^\s"'(\\]{6,}["']?[ \t,;]*(?:$|\0)"""
)

# kind, what it is, a lower-case word that must be there (a quick test), and the pattern that settles it
SIGNS = [
    (kind, what, word, re.compile(pattern, re.MULTILINE))
    for kind, what, word, pattern in (
        ("google", "a gog keyring entry", b"eyjhbgcioijqqkvt", rb"\AeyJhbGciOiJQQkVTMi[\w-]+(\.[\w-]+){4}"),
        ("google", "a Google refresh token", b"1//", rb"(?<![\w/])1//[\w-]{30,}"),
        ("google", "a Google access token", b"ya29.", rb"\bya29\.[\w-]{30,}"),
        ("google", "a Google client secret", b"gocspx-", rb"GOCSPX-[\w-]{20,}"),
        ("google", "a Google client secret", b"googleusercontent", rb'"client_secret"\s*:\s*"[\w-]{20,}"'),
        ("google", "a Google service-account key", b"gserviceaccount", rb"PRIVATE KEY-----\\n[\w+/]{40}"),
        ("google", "a gog keyring passphrase", b"gog_keyring_password", rb"GOG_KEYRING_PASSWORD=" + VALUE),
        ("bearer", "a remote agent's token", b"sendless_bearer_", rb"sendless_bearer_[0-9a-f]{64}"),
        ("google", "a Vault token", b"hvs.", rb"\bhvs\.[\w-]{24,}"),
        (
            "smtp",
            "an SMTP password",
            b"smtp",
            rb"(?i)(?:^|\0)(?:export |set )?\w*smtp_?pass(?:word)? ?=" + VALUE,
        ),
        ("smtp", "an SMTP password in a URL", b"smtp", rb"smtps?://[^\s:/]+:(?![$<{]|pass)[^\s@/]{6,}@\w"),
        ("smtp", "an SMTP password", b"smtp", rb"^machine\s+\S*smtp\S*\s+login\s+\S+\s+password\s" + VALUE),
        ("smtp", "an SMTP password", b"smtp", rb"(?s)^host[ \t]+\S*smtp\S*$.{0,500}?^password[ \t]" + VALUE),
        (
            "smtp",
            "an SMTP password",
            b"smtp",
            rb"^\[?[\w.-]*smtp[\w.-]*\]?(?::\d+)?[ \t:]+[^\s:]+@[^\s:]+:" + VALUE,
        ),
        ("smtp", "an SMTP password", b"authpass", rb"^AuthPass=" + VALUE),
    )
]
WORDS = {word for _, _, word, _ in SIGNS}

# Mail clients' own settings, which can send with any password or password command in them.
MAIL_SETTINGS = re.compile(r"/(\.?(msmtprc|esmtprc|(neo)?muttrc|mailrc)|(msmtp|himalaya|aerc)/[^/]+)$")
PASSWORD = re.compile(rb"(?im)^[^#\n]*(passw|smtp_pass|auth\.(raw|cmd))")

# Libraries show made-up credentials in their code and manuals.
LIBRARY = re.compile(r"/(node_modules|site-packages|dist-packages)/.*\.([cm]?[jt]s|map|mdx?|pyc?)$")

SSH_KEY = b"-----BEGIN OPENSSH PRIVATE KEY-----"


def recognise(path: str, head: bytes) -> tuple[str, str] | None:
    """The kind of credential in a file or an environment that starts with `head`, and what it is."""
    if head.startswith(SSH_KEY):
        key = public_half(head)
        return ("ssh-key", fingerprint(key)) if key else None
    if "/_gogcli_key_" in path:
        return "google", "a gog keyring entry"
    lowered = head.lower()
    if present := {word for word in WORDS if word in lowered}:
        for kind, what, word, pattern in SIGNS:
            if word in present and pattern.search(head):
                return kind, what
    if MAIL_SETTINGS.search(path) and PASSWORD.search(head):
        return "smtp", "a mail client's password"
    return None


def public_half(private_key: bytes) -> bytes | None:
    """OpenSSH stores it in the clear, after the names of the cipher and the key derivation."""
    try:
        rest = base64.b64decode(private_key.split(b"-----")[2])[len(b"openssh-key-v1\0") :]
        for _ in range(3):
            rest = rest[4 + struct.unpack_from(">I", rest)[0] :]
        return rest[8 : 8 + struct.unpack_from(">I", rest, 4)[0]]
    except (binascii.Error, struct.error):
        return None
