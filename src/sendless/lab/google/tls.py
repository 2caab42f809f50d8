"""Certificates for Google's names and the lab's others, from an authority whose key is never stored."""

import ssl
from pathlib import Path

import trustme

HOSTNAMES = (
    "gmail.googleapis.com",
    "oauth2.googleapis.com",
    "www.googleapis.com",
    "people.googleapis.com",
    "openidconnect.googleapis.com",
    "accounts.google.com",
)


def new_authority(ca_file: Path) -> trustme.CA:
    """Writes its certificate to `ca_file` for clients to trust."""
    authority = trustme.CA(organization_name="sendless lab stand-in for Google")
    ca_file.write_bytes(authority.cert_pem.bytes())
    return authority


def context_for(authority: trustme.CA, *names: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names).configure_cert(context)
    return context
