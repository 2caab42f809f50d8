"""A certificate for Google's names, from an authority whose key is never stored."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

HOSTNAMES = (
    "gmail.googleapis.com",
    "oauth2.googleapis.com",
    "www.googleapis.com",
    "people.googleapis.com",
    "openidconnect.googleapis.com",
    "accounts.google.com",
)
_CA_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "sendless lab stand-in for Google")])


def server_context(ca_file: Path) -> ssl.SSLContext:
    """Makes a new authority, and writes its certificate to `ca_file` for clients to trust."""
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    sign_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    authority = (
        _certificate_builder(_CA_NAME, ca_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(sign_only, critical=True)
        .sign(ca_key, hashes.SHA256())
    )
    issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
    leaf = (
        _certificate_builder(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, HOSTNAMES[0])]), key)
        .add_extension(x509.SubjectAlternativeName([*map(x509.DNSName, HOSTNAMES)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(issuer_id, critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    ca_file.write_bytes(authority.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as chain:
        chain.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        chain.write(leaf.public_bytes(pem))
        chain.flush()
        context.load_cert_chain(chain.name)
    return context


def _certificate_builder(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=_CA_NAME,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=365),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
