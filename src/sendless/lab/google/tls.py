"""A certificate for Google's names, from an authority whose key is never stored."""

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


def server_context(ca_file: Path) -> ssl.SSLContext:
    """Makes a new authority, and writes its certificate to `ca_file` for clients to trust."""
    authority = trustme.CA(organization_name="sendless lab stand-in for Google")
    ca_file.write_bytes(authority.cert_pem.bytes())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*HOSTNAMES).configure_cert(context)
    return context
