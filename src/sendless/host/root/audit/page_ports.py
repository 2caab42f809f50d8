"""Try the page's ports at each of the host's own addresses, as each user that must not reach them."""

import re
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from ipaddress import IPv6Address, IPv6Network
from pathlib import Path
from typing import NamedTuple

from sendless.host.root.audit import running
from sendless.host.root.audit.facts import IpAttempt, Unit
from sendless.host.root.audit.firewall import connect
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import Scope

MAPPED = "::ffff:"
LOCAL_ROUTE = re.compile(r"\|-- (\S+)\n(?:\s+/.*\n)*?\s+/32 host LOCAL")  # in /proc/net/fib_trie


class Address(NamedTuple):
    text: str
    interface: int = 0  # which a link-local one needs

    @property
    def is_link_local(self) -> bool:
        return ":" in self.text and IPv6Address(self.text) in IPv6Network("fe80::/10")

    def describe(self, port: int) -> str:
        return f"TCP to {self.text} port {port}" + " (root to ::1)" * self.is_link_local

    def loopback(self) -> "Address":
        if "." not in self.text:
            return Address("::1")
        return Address(MAPPED * self.text.startswith(MAPPED) + "127.0.0.1")

    def open_socket(self) -> socket.socket:
        return socket.socket(socket.AF_INET6 if ":" in self.text else socket.AF_INET)

    def endpoint(self, port: int) -> tuple[object, ...]:
        return (self.text, port, 0, self.interface) if ":" in self.text else (self.text, port)


def collect(scope: Scope, units: dict[str, Unit]) -> list[IpAttempt]:
    """A stopped page is left alone: a connection would start it, and the firewall with it."""
    if not (scope.page and running.main_pid(units, scope.page.unit)):
        return []
    targets = [(x, port) for x in filter(_is_own, _addresses()) for port in scope.page.closed_ports]
    try_all = partial(_try_all, targets)
    egresses = (UserContext.for_login(agent.egress.user) for agent in scope.agents if agent.egress)
    # A link-local address cannot be reached from loopback, so `allow_from` could drop root's packets to it.
    root_results = _try_all([(x.loopback() if x.is_link_local else x, port) for x, port in targets])
    return [
        IpAttempt(context.user, context.view, "page", "", x.describe(port), result, as_root)
        for context in (*running.agent_contexts(scope, units), *egresses)
        for (x, port), result, as_root in zip(targets, context.run(try_all), root_results, strict=True)
    ]


def _addresses() -> Iterator[Address]:
    for text in sorted(set(LOCAL_ROUTE.findall(Path("/proc/net/fib_trie").read_text()))):
        yield from (Address(text), Address(MAPPED + text))
    with suppress(FileNotFoundError):  # IPv6 may be switched off.
        for digits, interface, *_ in map(
            str.split, sorted(Path("/proc/net/if_inet6").read_text().splitlines())
        ):
            yield Address(str(IPv6Address(int(digits, 16))), int(interface, 16))


def _is_own(address: Address) -> bool:
    """The kernel also lists an address that it is still checking, or that another machine has."""
    with suppress(OSError), address.open_socket() as unused:
        unused.bind(address.endpoint(0))
        return True
    return False


def _try_all(targets: list[tuple[Address, int]]) -> list[str]:
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(_try, targets))


def _try(target: tuple[Address, int]) -> str:
    """From loopback, since `allow_from` need not admit the host's other addresses."""
    address, port = target
    with address.open_socket() as client:
        if not address.is_link_local:
            with suppress(OSError):
                client.bind(address.loopback().endpoint(0))
        return connect(client, address.endpoint(port))
