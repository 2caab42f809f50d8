"""Try each way out of a closed network, and each way into an egress service. It sends only to loopback."""

import socket
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from sendless.host.common.egress_reports import AUDIT_SOURCE
from sendless.host.root.audit import running
from sendless.host.root.audit.facts import NO_ECHO, NO_SOCKET, IpAttempt, Unit
from sendless.host.root.audit.firewall import LOOPBACK, connect, is_usable
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import AgentScope, Scope
from sendless.host.root.audit.system import errno_name

IPV4, MAPPED = "127.0.0.1", "::ffff:"
SPARE_ADDRESS = "127.0.0.3"  # on which a running gateway leaves its port free
RESOLVED_STUB, DNS_PORT = "127.0.0.53", 53
ECHO_SECONDS = 1
ECHO_REQUESTS = {socket.AF_INET: (socket.IPPROTO_ICMP, 8), socket.AF_INET6: (socket.IPPROTO_ICMPV6, 128)}


class Way(NamedTuple):
    """See `IpAttempt` for the first two fields."""

    kind: str
    subject: str
    protocol: str
    address: str
    port: int
    source: tuple[str, int] | None = None

    def __str__(self) -> str:
        # A listener's port differs in each run, and would make `--since` report every finding as changed.
        port = "" if self.kind in ("listener", "ping") else f" port {self.port}"
        source = (
            f" from {self.source[0]} port {self.source[1]}".removesuffix(" port 0") if self.source else ""
        )
        return f"{self.protocol} to {self.address}{port}{source}"


def collect(scope: Scope, units: dict[str, Unit]) -> list[IpAttempt]:
    closed = {agent.user: agent for agent in scope.agents if agent.is_closed}
    addresses = [address for address in LOOPBACK if is_usable(address)]
    entrances = list(_entrances(scope, units, with_ipv6="::1" in addresses))
    others = [UserContext.for_login(user) for user in (*scope.service_users, "nobody")]
    attempts = []
    with ExitStack() as listeners:
        common = [*entrances, *_listeners(addresses, listeners), *_system_services(addresses)]
        for context in (*running.agent_contexts(scope, units), *others):
            agent = closed.get(context.user)
            if ways := [*common, *_disguised(agent, common), *_gateways(scope)] if agent else entrances:
                try_all = partial(_try_all, ways)
                attempts += [
                    IpAttempt(context.user, context.view, way.kind, way.subject, str(way), result, as_root)
                    for way, result, as_root in zip(ways, context.run(try_all), try_all(), strict=True)
                    if result != NO_ECHO or as_root == "sent"  # or the host answers nobody's ping
                ]
    return attempts


def _entrances(scope: Scope, units: dict[str, Unit], *, with_ipv6: bool) -> Iterator[Way]:
    """A stopped service is left alone: a connection would start it, and the firewall with it."""
    for agent in scope.agents:
        if (egress := agent.egress) and running.main_pid(units, egress.unit):
            for prefix in ("", MAPPED) if with_ipv6 else ("",):
                yield Way("egress", agent.name, "TCP", prefix + egress.address, egress.port)


def _listeners(addresses: list[str], stack: ExitStack) -> Iterator[Way]:
    """Sockets of the audit's own, which stand for any service on loopback."""
    for address in addresses:
        for protocol, kind in (("TCP", socket.SOCK_STREAM), ("UDP", socket.SOCK_DGRAM)):
            listener = stack.enter_context(socket.socket(LOOPBACK[address], kind))
            listener.bind((address, 0))
            if protocol == "TCP":
                listener.listen(socket.SOMAXCONN)
            yield (way := Way("listener", "", protocol, address, listener.getsockname()[1]))
            if address == IPV4 and "::1" in addresses:
                yield way._replace(address=MAPPED + address)


def _system_services(addresses: list[str]) -> Iterator[Way]:
    for address in (*addresses, RESOLVED_STUB):
        yield from (Way("dns", "", protocol, address, DNS_PORT) for protocol in ("UDP", "TCP"))
    yield from (Way("ping", "", "ICMP", address, 0) for address in addresses)


def _gateways(scope: Scope) -> Iterator[Way]:
    return (Way("gateway", x.name, "TCP", IPV4, x.gateway_port) for x in scope.agents if x.gateway_port)


def _disguised(agent: AgentScope, ways: list[Way]) -> Iterator[Way]:
    """Connections that pose as the gateway's answers, or as the audit, whose refusals raise no alarm."""
    for way in ways:
        if agent.gateway_port and (way.kind, way.protocol, way.address) == ("listener", "TCP", IPV4):
            yield way._replace(source=(SPARE_ADDRESS, agent.gateway_port))
        elif (way.kind, way.subject) == ("egress", agent.name) and not way.address.startswith(MAPPED):
            yield way._replace(kind="as-audit", source=(AUDIT_SOURCE, 0))


def _try_all(ways: list[Way]) -> list[str]:
    """In parallel, since a ping that is rejected waits a second for its echo."""
    with ThreadPoolExecutor(len(ways)) as pool:
        return list(pool.map(_try, ways))


def _is_echoed(client: socket.socket) -> bool:
    client.settimeout(ECHO_SECONDS)
    try:
        return bool(client.recv(64))
    except OSError:
        return False


def _try(way: Way) -> str:
    """A connection carries no data, and a datagram is empty."""
    family = socket.AF_INET6 if ":" in way.address else socket.AF_INET
    protocol, echo_type = ECHO_REQUESTS[family] if way.protocol == "ICMP" else (0, 0)
    kind = socket.SOCK_STREAM if way.protocol == "TCP" else socket.SOCK_DGRAM
    with ExitStack() as stack:
        try:
            client = stack.enter_context(socket.socket(family, kind, protocol))
            if way.source:
                # With no TIME_WAIT, the next try can have the same source.
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.bind(way.source)
        except OSError as error:
            is_optional = way.protocol == "ICMP" or (way.source and way.source[1])
            return NO_SOCKET if is_optional else f"{errno_name(error)} from its own socket"
        try:
            if way.protocol == "TCP":
                return connect(client, (way.address, way.port))
            client.settimeout(8)
            client.sendto(struct.pack("B7x", echo_type) if echo_type else b"", (way.address, way.port))
        except OSError as error:
            return errno_name(error)
        # The kernel reports no rejection of a ping over IPv6, so only the echo shows that it went.
        if protocol == socket.IPPROTO_ICMPV6 and not _is_echoed(client):
            return NO_ECHO
    return "sent"
