"""Match a host against a site's `allow_hosts`, whose items are NAME:PORT, *.NAME:PORT or ADDRESS:PORT."""

import re
from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

NAME = r"(?=.{1,253}\Z)([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?"
AZURE_HOST_SERVICES = ip_address("168.63.129.16")  # It looks public, and serves the machine's own secrets.
_GLOBAL_UNICAST, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")
_SPECIAL_IPV4 = (ip_network("192.0.0.0/24"), ip_network(AZURE_HOST_SERVICES))

Address = IPv4Address | IPv6Address


def address_in(host: str) -> Address | None:
    try:
        return ip_address(host.removeprefix("[").removesuffix("]"))
    except ValueError:
        return None


def is_listed(host: str, port: int | str, allow_hosts: Collection[str]) -> bool:
    host = host.lower().removesuffix(".")
    if address := address_in(host):
        return (f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}") in allow_hosts
    wildcards = (item[1:] for item in allow_hosts if item.startswith("*."))
    wanted = f"{host}:{port}"
    return bool(re.fullmatch(NAME, host)) and (wanted in allow_hosts or wanted.endswith(tuple(wildcards)))


def is_public(address: Address) -> bool:
    """An IPv6 address that carries an IPv4 one is judged by that one."""
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in x for x in _SPECIAL_IPV4)
    inner = (
        IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
    )
    return is_public(inner) if inner else address in _GLOBAL_UNICAST and address.is_global
