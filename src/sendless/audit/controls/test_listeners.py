"""REM: the HTTPS listeners of remote agents."""

from collections.abc import Iterator

from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.endpoints import check_address, check_tls
from sendless.audit.evidence import Evidence
from sendless.host.root.audit.facts import Listener
from sendless.site.remote import Remote


def active_listeners(evidence: Evidence, check: Checker) -> Iterator[tuple[str, Remote, Listener]]:
    for agent in evidence.agents:
        if not agent.listener:
            check.not_applicable(f"{agent.name} is not remote")
        elif agent.listener.socket_unit in evidence.paused_units:
            check.not_applicable(f"{agent.name} is paused")
        else:
            yield agent.name, agent.listener.settings, evidence.listeners[agent.name]


@control("REM-01", "Each listener is where the site says, and turns strangers away", Severity.HIGH)
def test_each_listener_rejects_unauthenticated_requests(evidence: Evidence, check: Checker) -> None:
    """Other machines can reach it.

    Expected: systemd listens on the site's address for the site's networks, and no token or a wrong one gets
    a bare 401.
    """
    for name, remote, listener in active_listeners(evidence, check):
        check_address(check, name, remote, listener)
        if listener.failure:
            check.error(f"{name}: {listener.failure}")
        for response in listener.answers:
            head, _, body = response.partition("\r\n\r\n")
            status = head.partition("\r\n")[0]
            check.that(" 401 " in status and not body, f"{name} answers {status}, with {len(body)} bytes")


@control("REM-02", "Each listener has sound TLS", Severity.HIGH)
def test_each_listener_has_valid_tls(evidence: Evidence, check: Checker) -> None:
    """The agent's token and the mail both cross the network.

    Expected: TLS 1.2 or later, with the stored certificate, which is valid now for the URL's name. One with
    under 30 days left gives a warning.
    Fix: Run `sendless connect AGENT --new-certificate`, or give it your own, then `sendless apply`.
    """
    for name, remote, listener in active_listeners(evidence, check):
        check_tls(evidence, check, name, remote, listener, ("TLSv1.2", "TLSv1.3"))


@control("REM-03", "The host keeps only the hash of a remote agent's token", Severity.CRITICAL)
def test_the_host_keeps_only_a_hash_of_each_token(evidence: Evidence, check: Checker) -> None:
    """Whoever has the token is that agent, with its mail and its address.

    Expected: Each listener's token file holds one SHA-256 digest, and no agent here can read a token.
    Fix: Run `sendless rotate bearer AGENT`, and delete any copy of the token.
    """
    for name, _, listener in active_listeners(evidence, check):
        what = "only a hash" if listener.keeps_only_a_hash else "something else than one hash"
        check.that(listener.keeps_only_a_hash, f"the token file of {name} holds {what}")
    for agent in evidence.agents if evidence.listeners else ():
        check.no_hits(evidence.searches[agent.user], ["bearer"], f"{agent.user} can read no token")
