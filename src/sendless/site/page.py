"""A host's `page` table: where the owners of its agents reach them from a browser."""

import re
from ipaddress import ip_address
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StrictBool, model_validator

from sendless.host.common.allowed_hosts import address_in
from sendless.site.remote import HTTPS_PORT, Endpoint, normalize_url

PROXIED_PORT = 380  # Low enough that no user can listen on it while the page is stopped.
_LOCAL_URL = re.compile(r"http://localhost(:(?P<port>[1-9]\d{0,4}))?/?", re.ASCII | re.IGNORECASE)


def _normalize_page_url(value: str) -> str:
    """As a browser gives it in `Origin`. Browsers allow passkeys on plain HTTP for localhost alone."""
    if (local := _LOCAL_URL.fullmatch(value.strip(" "))) and (port := int(local["port"] or 80)) < 2**16:
        return "http://localhost" + (f":{port}" if port != 80 else "")
    url = normalize_url(value, may_have_path=False)
    if address_in(str(urlsplit(url).hostname)):
        raise ValueError('A passkey belongs to a name, not an address. Write "https://mail1.example.com".')
    return url


class Page(Endpoint):
    url: Annotated[str, AfterValidator(_normalize_page_url)] = Field(
        description="Where owners open the page. Their passkeys belong to its name."
    )
    behind_proxy: StrictBool = Field(
        False, description=f"A proxy ends TLS. The page then speaks HTTP, on 127.0.0.1:{PROXIED_PORT}."
    )

    @model_validator(mode="before")
    @classmethod
    def _default_to_loopback(cls, table: object) -> object:
        if isinstance(table, dict) and table.get("behind_proxy") is True:
            return {"listen": "127.0.0.1", "port": PROXIED_PORT} | table
        return table

    @model_validator(mode="after")
    def _keep_plain_http_private(self) -> Self:
        if self.url.startswith("http:") and not self.behind_proxy:
            raise ValueError("An http:// URL is for a tunnel to the page. Set behind_proxy = true with it.")
        if self.behind_proxy and not (
            self.allow_from or (self.listen and ip_address(self.listen).is_loopback)
        ):
            raise ValueError(
                "Behind a proxy the page speaks plain HTTP. Name the proxy's address in allow_from, "
                "or leave `listen` out."
            )
        return self

    @property
    def public_port(self) -> int:
        return urlsplit(self.url).port or (HTTPS_PORT if self.url.startswith("https:") else 80)

    @property
    def closed_ports(self) -> tuple[int, ...]:
        """Those of its host that no agent may reach: its own, and that of a proxy on the same host."""
        return tuple(sorted({self.local_port, self.public_port}))
