"""Try the page's ports at each of the host's own addresses, as each user that must not reach them."""

import re
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from ipaddress import IPv6Address
from pathlib import Path

from sendless.host.root.audit import running
from sendless.host.root.audit.facts import IpAttempt, Unit
from sendless.host.root.audit.firewall import connect
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import PageScope, Scope
from sendless.host.root.audit.ways_out import IPV4, MAPPED

LOCAL_ROUTE = re.compile(r"\|-- (\S+)\n(?:\s+/.*\n)*?\s+/32 host LOCAL")  # in /proc/net/fib_trie


def collect(scope: Scope, units: dict[str, Unit]) -> list[IpAttempt]:
    """A stopped page is left alone: a connection would start it, and the firewall with it."""
    if not (scope.page and running.main_pid(units, scope.page.unit)):
        return []
    endpoints = [(x, port) for x in filter(_is_own, _addresses()) for port in scope.page.closed_ports]
    try_all = partial(_try_all, scope.page, endpoints)
    egresses = (UserContext.for_login(agent.egress.user) for agent in scope.agents if agent.egress)
    root_results = try_all()
    return [
        IpAttempt(context.user, context.view, "page", "", f"TCP to {address} port {port}", result, as_root)
        for context in (*running.agent_contexts(scope, units), *egresses)
        for (address, port), result, as_root in zip(
            endpoints, context.run(try_all), root_results, strict=True
        )
    ]


def _addresses() -> Iterator[str]:
    """Not the link-local ones of IPv6. The kernel reports no rejection there, so a try would time out."""
    for address in sorted(set(LOCAL_ROUTE.findall(Path("/proc/net/fib_trie").read_text()))):
        yield from (address, MAPPED + address)
    with suppress(FileNotFoundError):  # IPv6 may be switched off.
        rows = Path("/proc/net/if_inet6").read_text().splitlines()
        found = sorted({IPv6Address(int(row.split()[0], 16)) for row in rows})
        yield from (str(address) for address in found if not address.is_link_local)


def _open_socket(address: str) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)


def _is_own(address: str) -> bool:
    """The kernel also lists an address that it is still checking, or that another machine has."""
    with suppress(OSError), _open_socket(address) as unused:
        unused.bind((address, 0))
        return True
    return False


def _try_all(page: PageScope, endpoints: list[tuple[str, int]]) -> list[str]:
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(partial(_try, page), endpoints))


def _try(page: PageScope, endpoint: tuple[str, int]) -> str:
    with _open_socket(endpoint[0]) as client:
        with suppress(OSError):
            client.bind((_source(page, *endpoint), 0))
        return connect(client, endpoint)


def _source(page: PageScope, address: str, port: int) -> str:
    """Loopback, which `allow_from` always admits. But a closed port's refusal does not get back to ::1."""
    if "." in address:
        return MAPPED + IPV4 if address.startswith(MAPPED) else IPV4
    return "::1" if port == page.port and page.address in (None, "::") else address
