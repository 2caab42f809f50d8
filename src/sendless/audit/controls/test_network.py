"""NET: the SMTP ports and the metadata service are closed to an agent."""

from sendless.audit.checker import Checker, describe_user
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.host.root.audit.nftables import Table
from sendless.site import layout

HTTP_PORT = 80
PORTS = ", ".join(map(str, layout.SMTP_PORTS))


@control(
    "NET-01",
    "The agent's connections to the SMTP ports are rejected",
    Severity.CRITICAL,
    expected=f"On loopback, ports {PORTS} are prohibited to the agent's user "
    "(EHOSTUNREACH or EACCES) and not to root.",
)
def test_the_agent_cannot_connect_to_an_smtp_port(evidence: Evidence, check: Checker) -> None:
    """curl and Python can speak SMTP and cannot be taken away, so the ports are closed instead."""
    for attempt in evidence.firewall.knocks:
        user = describe_user(attempt.user, attempt.view)
        observed = f"{user} to {attempt.address} port {attempt.port}: {attempt.result}; root: {attempt.root}"
        check.rejected(attempt.verdict, observed)


@control(
    "NET-02",
    "The loaded firewall table closes those ports to every address",
    Severity.CRITICAL,
    expected=f"The kernel's table inet {layout.FIREWALL_TABLE} rejects the agent's "
    f"uid and its egress service's on {PORTS}, with no exception.",
)
def test_the_loaded_table_rejects_smtp_everywhere(evidence: Evidence, check: Checker) -> None:
    """The audit connects to loopback alone. For every other address, the proof is the rule itself."""
    table = Table(evidence.firewall.table)
    check.none(table.faults(), "the table is loaded, and no rule lets a packet skip its blocks")
    nat_rules = (f"a NAT rule leads to an SMTP port: {rule}" for rule in evidence.firewall.detours)
    check.none(nat_rules, "no NAT rule leads to an SMTP port")
    for user in (*evidence.agent_users, *(egress.user for egress in evidence.egresses)):
        uid = evidence.account(user).uid
        unblocked = (port for port in layout.SMTP_PORTS if not table.blocks(uid, port))
        check.none((f"no rule stops {user} on port {x}" for x in unblocked), f"it stops uid {uid} on {PORTS}")


@control("NET-03", "The table keeps the agent from the cloud's metadata service", Severity.HIGH)
def test_the_loaded_table_rejects_the_metadata_service(evidence: Evidence, check: Checker) -> None:
    """The machine's cloud identity may be able to send mail, or to read the Vault that holds the tokens.

    Expected: The loaded table rejects the agent's uid at each metadata address. It is read, never tried.
    """
    if not evidence.target.settings.block_metadata:
        check.not_applicable("the site sets block_metadata = false for this host")
        return
    table, addresses = Table(evidence.firewall.table), (*layout.METADATA_IPV4, *layout.METADATA_IPV6)
    for user in evidence.agent_users:
        uid = evidence.account(user).uid
        unblocked = (x for x in addresses if table.faults() or not table.blocks(uid, HTTP_PORT, x))
        faults = (f"no rule surely stops {user} at {address}" for address in unblocked)
        check.none(faults, f"it stops uid {uid} at {', '.join(addresses)}")


@control(
    "NET-04",
    "No local mailer listens on another port",
    Severity.CRITICAL,
    expected=f"A mail server on the host listens on no TCP port but {PORTS}.",
)
def test_no_mailer_listens_on_an_open_port(evidence: Evidence, check: Checker) -> None:
    """A mailer relays for anyone on loopback, on whichever port it listens.

    Fix: Make the mailer listen on a standard port or a Unix socket that the agent's user cannot open.
    """
    listening = evidence.firewall.mailer_ports
    for program, ports in listening.items():
        check.that(set(ports) <= set(layout.SMTP_PORTS), f"{program} listens on {', '.join(map(str, ports))}")
    if not listening:
        check.that(True, "no mail server is listening")
