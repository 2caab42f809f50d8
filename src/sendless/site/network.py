"""An agent's keys for its network."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sendless.host.common.allowed_hosts import NAME, address_in
from sendless.host.policy.model import StrictModel
from sendless.site.remote import bracket_ipv6
from sendless.site.values import Distinct, quoted

SMTP_PORTS = (25, 465, 587, 2525)
EGRESS_PORT = 300  # Unassigned, and low enough that no user can listen on it while the service is stopped.
HTTPS_PORT = 443


def _normalize_host(value: str) -> str:
    text = value.strip().lower() if value.isascii() else value
    if "/" in text or "@" in text:  # not quoted, because a URL may hold a key
        raise ValueError('An item is a URL or a network. Write a name such as "slack.com", or an address.')
    match = None if address_in(text) else re.fullmatch(r"(.*[^:]):(\d{1,5})", text, re.ASCII)
    host, port = (match[1], int(match[2])) if match else (text, HTTPS_PORT)
    if port in SMTP_PORTS:
        raise ValueError(f"Port {port} is for SMTP, which no agent may reach. Remove {quoted(value)}.")
    name = (host := host.removesuffix(".")).removeprefix("*.")
    if (address := address_in(host)) and "%" not in host:
        host = bracket_ipv6(str(address))
    elif not re.fullmatch(NAME, name) or (name != host and "." not in name):
        raise ValueError(
            f'{quoted(value)} is not a host. Write it as "slack.com", "*.slack.com" or "10.0.0.5:8443", '
            "with a name outside ASCII in its xn-- form."
        )
    if not 0 < port < 65536:
        raise ValueError(f"{quoted(value)} has no usable port. Write one from 1 to 65535.")
    return f"{host}:{port}"


class Network(StrictModel):
    network: Literal["closed", "open"] | None = Field(
        None, description='Default: "closed" with an openclaw table, and "open" without one.'
    )
    allow_hosts: Annotated[tuple[Annotated[str, AfterValidator(_normalize_host)], ...], Distinct] = Field(
        (), description="Further hosts that a closed agent may reach, on port 443 unless an item names one."
    )
