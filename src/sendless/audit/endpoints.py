"""What is checked of every port that other machines reach: a remote agent's listener, and the page."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network

from sendless.audit.checker import Checker
from sendless.audit.evidence import Evidence
from sendless.host.root.audit.facts import Listener
from sendless.site.remote import Endpoint, bracket_ipv6

EVERYWHERE = {"0.0.0.0/0", "::/0"}
EXPIRY_WARNING = timedelta(days=30)


def check_address(check: Checker, name: str, endpoint: Endpoint, listener: Listener) -> None:
    address = f"{bracket_ipv6(endpoint.listen or '::')}:{endpoint.local_port} (Stream)"
    same_address = listener.listens in (address, address.replace("[::]", "0.0.0.0"))
    check.that(same_address, f"{name} listens on {listener.listens}")
    same_networks = _collapsed(listener.allows.split()) == _collapsed(endpoint.allowed)
    check.that(same_networks, f"{name} admits {listener.allows or 'any address'}")


def _collapsed(texts: Iterable[str]) -> list[IPv4Network | IPv6Network]:
    """systemd leaves out a network that lies within another."""
    networks = [*map(ip_network, texts)]
    return [
        *collapse_addresses(x for x in networks if isinstance(x, IPv4Network)),
        *collapse_addresses(x for x in networks if isinstance(x, IPv6Network)),
    ]


def check_tls(
    evidence: Evidence,
    check: Checker,
    name: str,
    endpoint: Endpoint,
    listener: Listener,
    protocols: Collection[str],
) -> None:
    from cryptography import x509  # imported late: it is slow, and most hosts have no such port

    from sendless.credentials.certificate import certificate_problems, fingerprint

    if not listener.served:
        check.error(f"{name}: {listener.failure}")
        return
    served = x509.load_pem_x509_certificate(listener.served.encode())
    check.that(listener.protocol in protocols, f"{name} speaks {listener.protocol}")
    same = listener.served.split() == listener.certificate.split()
    which = "the stored one" if same else "not the stored one"
    check.that(same, f"{name} serves {fingerprint(served)}, which is {which}")
    now = datetime.fromisoformat(evidence.collected.time)
    until = f"the certificate of {name} is valid until {served.not_valid_after_utc:%Y-%m-%d}"
    problems = certificate_problems(served, endpoint.name, now)
    check.none((f"the certificate of {name} {x}" for x in problems), until)
    if served.not_valid_after_utc - now < EXPIRY_WARNING:
        check.warn(until)
