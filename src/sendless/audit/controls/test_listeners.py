"""Remote agents."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from ipaddress import ip_network

from sendless.audit.claim import Claim
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.host.root.audit.facts import Listener
from sendless.site.remote import Remote, bracketed

SOON = timedelta(days=30)


def listeners(evidence: Evidence, claim: Claim) -> Iterator[tuple[str, Remote, Listener]]:
    for agent in evidence.agents:
        if not agent.listener:
            claim.not_applicable(f"{agent.name} is not remote")
        elif agent.listener.socket_unit in evidence.paused_units:
            claim.not_applicable(f"{agent.name} is paused")
        else:
            yield agent.name, agent.listener.settings, evidence.listeners[agent.name]


@control(
    "REM-01",
    "Each listener is where the site says, and turns strangers away",
    Severity.HIGH,
    expected=(
        "systemd listens on the site's address for the site's networks, and no "
        "token or a wrong one gets a bare 401."
    ),
)
def test_each_listener_turns_strangers_away(evidence: Evidence, claim: Claim) -> None:
    """It is the one part of the kit that other machines can reach."""
    for name, remote, found in listeners(evidence, claim):
        wanted = f"{bracketed(remote.listen or '::')}:{remote.local_port} (Stream)"
        claim.that(
            found.listens in (wanted, wanted.replace("[::]", "0.0.0.0")), f"{name} listens on {found.listens}"
        )
        networks = set(map(ip_network, found.allows.split())) == set(map(ip_network, remote.allowed))
        claim.that(networks, f"{name} admits {found.allows or 'any address'}")
        if found.failure:
            claim.unchecked(f"{name}: {found.failure}")
        for answer in found.answers:
            head, _, body = answer.partition("\r\n\r\n")
            status = head.partition("\r\n")[0]
            claim.that(" 401 " in status and not body, f"{name} answers {status}, with {len(body)} bytes")


@control(
    "REM-02",
    "Each listener has sound TLS",
    Severity.HIGH,
    expected=(
        "TLS 1.2 or later, with the stored certificate, which is valid now for the URL's name. "
        "One with under 30 days left gives a warning."
    ),
    fix="Run `sendless connect AGENT --new-certificate`, or give it your own, then `sendless apply`.",
)
def test_each_listener_has_sound_tls(evidence: Evidence, claim: Claim) -> None:
    """The agent's token and the mail both cross the network."""
    from cryptography import x509  # most hosts have no listener, and need not wait for it

    from sendless.credentials.certificate import faults, fingerprint

    now = datetime.fromisoformat(evidence.collected.time)
    for name, remote, found in listeners(evidence, claim):
        if not found.served:
            claim.unchecked(f"{name}: {found.failure}")
            continue
        served = x509.load_pem_x509_certificate(found.served.encode())
        claim.that(found.protocol in ("TLSv1.2", "TLSv1.3"), f"{name} speaks {found.protocol}")
        same = found.served.split() == found.certificate.split()
        claim.that(
            same, f"{name} serves {fingerprint(served)}, which is {'' if same else 'not '}the stored one"
        )
        until = f"the certificate of {name} is valid until {served.not_valid_after_utc:%Y-%m-%d}"
        claim.none((f"the certificate of {name} {x}" for x in faults(served, remote.name, now)), until)
        if served.not_valid_after_utc - now < SOON:
            claim.warn(until)


@control(
    "REM-03",
    "The host keeps only the hash of a remote agent's token",
    Severity.CRITICAL,
    expected="Each listener's token file holds one SHA-256 digest, and no agent here can read a token.",
    fix="Run `sendless rotate bearer AGENT`, and delete any copy of the token.",
)
def test_the_host_keeps_only_a_hash_of_each_token(evidence: Evidence, claim: Claim) -> None:
    """Whoever has the token is that agent, with its mail and its address."""
    for name, _, found in listeners(evidence, claim):
        what = "only a hash" if found.keeps_only_a_hash else "something else than one hash"
        claim.that(found.keeps_only_a_hash, f"the token file of {name} holds {what}")
    for agent in evidence.agents if evidence.listeners else ():
        claim.nothing_in(evidence.reach(agent), ["bearer"], f"{agent.user} can read no token", lambda _: True)
