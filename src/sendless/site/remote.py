"""An agent's `remote` table: it runs on another machine, and reaches its gate over HTTPS."""

import re
from collections.abc import Iterator, Mapping
from ipaddress import ip_address, ip_network
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from sendless.errors import BadInput
from sendless.host.gate.config import MCP_PATH
from sendless.host.policy.model import Model
from sendless.site.values import Port, distinct, quoted

HTTPS = 443
LOOPBACK = ("127.0.0.0/8", "::1/128")
RESERVED_PORTS = {22: "SSH"} | dict.fromkeys((25, 465, 587, 2525), "SMTP")

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_URL = re.compile(
    rf"https://(?P<name>({_LABEL}\.)*{_LABEL}|\[[0-9a-f:.]+\])(:(?P<port>\d{{1,5}}))?({MCP_PATH})?/?",
    re.ASCII | re.IGNORECASE,
)


def _url(value: str) -> str:
    """In the form of an origin, so that a path can be added."""
    found = _URL.fullmatch(value.strip(" ")) if len(value) < 280 else None
    if not found or not 0 < (port := int(found["port"] or HTTPS)) < 2**16:
        # Not quoted: it may hold a login.
        raise ValueError(
            "This is not an https:// URL with only a name and a port. "
            'Write one such as "https://mail1.example.com:8443".'
        )
    name = found["name"].lower()
    if name.startswith("[") or name.rpartition(".")[2].isdigit():
        address = _address(name.strip("[]"))
        if ip_address(address).is_unspecified:
            raise ValueError(f"No machine can be reached at {address}. Write the host's own name or address.")
        name = bracketed(address)
    return f"https://{name}" + (f":{port}" if port != HTTPS else "")


def _address(value: str) -> str:
    try:
        return str(ip_address(_without_zone(value)))
    except ValueError:
        raise ValueError(f'{quoted(value)} is not an IP address. Write one such as "10.0.0.5".') from None


def _network(value: str) -> str:
    try:
        return str(ip_network(_without_zone(value)))
    except ValueError:
        raise ValueError(
            f"{quoted(value)} is not an IP address or the start of a network. "
            'Write one such as "10.0.0.7" or "10.0.0.0/24".'
        ) from None


def _without_zone(value: str) -> str:
    if "%" in value:  # Python takes any text after it, and this goes into a unit
        raise ValueError
    return value.strip(" ")


def bracketed(address: str) -> str:
    return f"[{address}]" if ":" in address else address


class Remote(Model):
    url: Annotated[str, AfterValidator(_url)] = Field(
        description="The gate's host and port, as the agent's machine reaches them."
    )
    listen: Annotated[str, AfterValidator(_address)] | None = Field(
        None, description="The one address of the host to listen on. By default, all of them."
    )
    port: Port | None = Field(None, description="The port to listen on, if it is not the URL's.")
    allow_from: (
        Annotated[
            tuple[Annotated[str, AfterValidator(_network)], ...],
            Field(min_length=1),
            AfterValidator(distinct),
        ]
        | None
    ) = Field(None, description="The only addresses and networks that may connect. By default, any.")

    @property
    def name(self) -> str:
        """What the certificate must be for."""
        return str(urlsplit(self.url).hostname)

    @property
    def local_port(self) -> int:
        return self.port or urlsplit(self.url).port or HTTPS

    @property
    def local_address(self) -> str:
        """As systemd takes it."""
        return f"{bracketed(self.listen)}:{self.local_port}" if self.listen else str(self.local_port)

    @property
    def allowed(self) -> tuple[str, ...]:
        """Empty if anyone may connect. Otherwise the host itself may too, since the audit does."""
        own = (str(ip_network(self.listen)),) if self.listen else ()
        return tuple(dict.fromkeys((*self.allow_from, *LOOPBACK, *own))) if self.allow_from else ()


def clashes(host: str, remotes: Mapping[str, Remote], gateways: Mapping[str, int]) -> Iterator[BadInput]:
    """Among one host's agents. `gateways` has the port of each that runs OpenClaw there."""
    ports = RESERVED_PORTS | {port: f"the gateway of {agent}" for agent, port in gateways.items()}
    for agent, remote in remotes.items():
        if agent in gateways:
            yield BadInput(
                f"agents.{agent}.remote",
                f"This agent also has an openclaw table, which runs it on {host} itself.",
                "Keep one of the two, or define a second agent.",
            )
        if remote.local_port in ports:
            yield BadInput(
                f"agents.{agent}.remote.{'port' if remote.port else 'url'}",
                f"Port {remote.local_port} on {host} is for {ports[remote.local_port]}.",
                "Give each remote agent a port of its own, such as 8443 and 8444.",
            )
        ports[remote.local_port] = f"the agent {agent}"
