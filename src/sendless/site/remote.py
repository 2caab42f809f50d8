"""An agent's `remote` table: it runs on another machine, and reaches its gate over HTTPS."""

import re
from ipaddress import ip_address, ip_network
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from sendless.host.gate.config import MCP_PATH
from sendless.host.policy.model import StrictModel
from sendless.site.values import Distinct, Port, quoted

HTTPS_PORT = 443
LOOPBACK = ("127.0.0.0/8", "::1/128")

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_URL = re.compile(
    rf"https://(?P<name>({_LABEL}\.)*{_LABEL}|\[[0-9a-f:.]+\])(:(?P<port>\d{{1,5}}))?"
    rf"(?P<path>{MCP_PATH})?/?",
    re.ASCII | re.IGNORECASE,
)


def normalize_url(value: str, *, may_have_path: bool = True) -> str:
    """The URL's origin, so that a path can be added."""
    match = _URL.fullmatch(value.strip(" ")) if len(value) < 280 else None
    port = int(match["port"] or HTTPS_PORT) if match else 0
    if not match or not 0 < port < 2**16 or (match["path"] and not may_have_path):
        # The message omits the URL, which may contain a password.
        raise ValueError(
            "This is not an https:// URL with only a name and a port. "
            'Write one such as "https://mail1.example.com:8443".'
        )
    name = match["name"].lower()
    if name.startswith("[") or name.rpartition(".")[2].isdigit():
        address = _normalize_address(name.strip("[]"))
        if ip_address(address).is_unspecified:
            raise ValueError(f"No machine can be reached at {address}. Write the host's own name or address.")
        name = bracket_ipv6(address)
    return f"https://{name}" + (f":{port}" if port != HTTPS_PORT else "")


def _normalize_address(value: str) -> str:
    try:
        return str(ip_address(_refuse_zone_id(value)))
    except ValueError:
        raise ValueError(f'{quoted(value)} is not an IP address. Write one such as "10.0.0.5".') from None


def _normalize_network(value: str) -> str:
    try:
        return str(ip_network(_refuse_zone_id(value)))
    except ValueError:
        raise ValueError(
            f"{quoted(value)} is not an IP address or the start of a network. "
            'Write one such as "10.0.0.7" or "10.0.0.0/24".'
        ) from None


def _refuse_zone_id(value: str) -> str:
    if "%" in value:  # ipaddress accepts any text as a zone id, and the value is written into a unit
        raise ValueError
    return value.strip(" ")


def bracket_ipv6(address: str) -> str:
    return f"[{address}]" if ":" in address else address


Network = Annotated[str, AfterValidator(_normalize_network)]


class Endpoint(StrictModel):
    """A port of a host that other machines reach."""

    url: str
    listen: Annotated[str, AfterValidator(_normalize_address)] | None = Field(
        None, description="The one address of the host to listen on. By default, all of them."
    )
    port: Port | None = Field(None, description="The port to listen on, if it is not the URL's.")
    allow_from: Annotated[tuple[Network, ...], Field(min_length=1), Distinct] | None = Field(
        None, description="The only addresses and networks that may connect. By default, any."
    )

    @property
    def name(self) -> str:
        """The host name or address that the certificate must cover."""
        return str(urlsplit(self.url).hostname)

    @property
    def local_port(self) -> int:
        return self.port or urlsplit(self.url).port or HTTPS_PORT

    @property
    def local_address(self) -> str:
        """In the format of systemd's ListenStream."""
        return f"{bracket_ipv6(self.listen)}:{self.local_port}" if self.listen else str(self.local_port)

    @property
    def allowed(self) -> tuple[str, ...]:
        """The networks that may connect; empty means any. The host's own are added for the audit."""
        own = (str(ip_network(self.listen)),) if self.listen else ()
        return tuple(dict.fromkeys((*self.allow_from, *LOOPBACK, *own))) if self.allow_from else ()


class Remote(Endpoint):
    url: Annotated[str, AfterValidator(normalize_url)] = Field(
        description="The gate's host and port, as the agent's machine reaches them."
    )
