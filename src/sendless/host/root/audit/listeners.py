"""Each remote agent's listener: what systemd opened, what is stored for it, and how it answers a stranger."""

import re
import socket
import ssl
from pathlib import Path

from sendless.host.root.audit.brief import Brief, ListenerBrief
from sendless.host.root.audit.facts import Listener
from sendless.host.root.audit.system import output, run, text

CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")
ONLY_A_HASH = re.compile(r'\{"format": 1, "sha256": "[0-9a-f]{64}"\}\n')
STRANGERS = ("POST /mcp HTTP/1.1", "GET /downloads/0 HTTP/1.1\r\nAuthorization: Bearer sendless-audit")


def collect(brief: Brief) -> dict[str, Listener]:
    return {agent.name: describe(agent.listener) for agent in brief.agents if agent.listener}


def describe(brief: ListenerBrief) -> Listener:
    shown = output("systemctl", "show", "--property=Listen,IPAddressAllow", "--", brief.unit).splitlines()

    def values(name: str) -> str:
        return " ".join(line.partition("=")[2] for line in shown if line.startswith(f"{name}=")).strip()

    stored = CERTIFICATE.search(run("systemd-creds", "decrypt", "--name=", brief.credential, "-").stdout)
    hashed = Path(brief.bearer).is_file() and bool(ONLY_A_HASH.fullmatch(text(brief.bearer)))
    found = Listener(values("Listen"), values("IPAddressAllow"), stored[0] if stored else "", hashed)
    try:
        for request in STRANGERS:
            found.answers.append(knock(brief.address or "127.0.0.1", brief.port, request, found))
    except OSError as error:
        found.failure = str(error)
    return found


def knock(address: str, port: int, request: str, found: Listener) -> str:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # the controls judge the certificate
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as plain:
        plain.settimeout(20)
        plain.bind((address, 0))  # which fails unless the address is this host's own
        plain.connect((address, port))
        with context.wrap_socket(plain) as link, link.makefile("rb") as answer:
            found.protocol = link.version()
            found.served = ssl.DER_cert_to_PEM_cert(link.getpeercert(binary_form=True) or b"")
            link.sendall(f"{request}\r\nHost: audit\r\nConnection: close\r\n\r\n".encode())
            return answer.read(400).decode(errors="replace")
