"""Each remote agent's listener: its socket, its stored files, and its responses to a caller with no token."""

import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from sendless.host.common import host_key
from sendless.host.root.audit.facts import Listener
from sendless.host.root.audit.scope import ListenerScope, Scope
from sendless.host.root.audit.system import check_output, read_text

CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")
ONLY_A_HASH = re.compile(r'\{"format": 1, "sha256": "[0-9a-f]{64}"\}\n')
UNAUTHORIZED = ("POST /mcp HTTP/1.1", "GET /downloads/0 HTTP/1.1\r\nAuthorization: Bearer sendless-audit")


def collect(scope: Scope) -> dict[str, Listener]:
    return {agent.name: _examine(agent.listener) for agent in scope.agents if agent.listener}


def describe(unit: str, credential: str | None) -> Listener:
    """What systemd and the stored credential say of a socket unit."""
    properties = check_output("systemctl", "show", "--property=Listen,IPAddressAllow", "--", unit)

    def values(name: str) -> str:
        return " ".join(re.findall(rf"^{name}=(.*)", properties, re.MULTILINE)).strip()

    stored = CERTIFICATE.search(
        ((credential and host_key.decrypt(credential)) or b"").decode(errors="replace")
    )
    return Listener(values("Listen"), values("IPAddressAllow"), stored[0] if stored else "", False)


def _examine(scope: ListenerScope) -> Listener:
    listener = describe(scope.unit, scope.credential)
    listener.keeps_only_a_hash = bool(ONLY_A_HASH.fullmatch(read_text(scope.token_hash_file)))
    try:
        for request in UNAUTHORIZED:
            with connect(scope.address, scope.port) as tcp, start_tls(tcp, listener) as tls:
                tls.sendall(f"{request}\r\nHost: audit\r\nConnection: close\r\n\r\n".encode())
                with tls.makefile("rb") as response:
                    listener.answers.append(response.read(400).decode(errors="replace"))
    except OSError as error:
        listener.failure = str(error)
    return listener


@contextmanager
def connect(address: str | None, port: int) -> Iterator[socket.socket]:
    address = address or "127.0.0.1"
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as tcp:
        tcp.settimeout(20)
        tcp.bind((address, 0))  # fails unless the address is this host's own
        tcp.connect((address, port))
        yield tcp


def tls_client() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # A control validates the certificate.
    return context


def start_tls(tcp: socket.socket, listener: Listener) -> ssl.SSLSocket:
    """It notes the protocol and the certificate in `listener`."""
    tls = tls_client().wrap_socket(tcp)
    listener.protocol = tls.version()
    listener.served = ssl.DER_cert_to_PEM_cert(tls.getpeercert(binary_form=True) or b"")
    return tls
