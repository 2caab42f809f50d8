"""A TLS key and its certificates: the kit's own self-signed pair, or the operator's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from sendless.errors import BadInput

LIFETIME = timedelta(days=820)  # Apple's systems refuse more than 825
MIN_RSA_BITS = 2048
CURVES = (ec.SECP256R1, ec.SECP384R1)

_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class KeyPair:
    chain: tuple[x509.Certificate, ...]  # the leaf first
    key: PrivateKeyTypes = field(repr=False)

    @classmethod
    def self_signed(cls, name: str, lifetime: timedelta = LIFETIME) -> Self:
        """The certificate is not a CA, so a machine that trusts it does so for `name` only."""
        key, start = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC) - timedelta(days=1)
        # The subject is random: anyone who connects can read it, and OpenSSL looks up a trusted
        # certificate by subject, so two gates that one machine trusts must not share one.
        serial = x509.random_serial_number()
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"{serial:x}")])
        certificate = (
            x509.CertificateBuilder(subject, subject, key.public_key(), serial, start, start + lifetime)
            .add_extension(x509.SubjectAlternativeName([_general_name(name)]), critical=False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(key, hashes.SHA256())
        )
        return cls((certificate,), key)

    @classmethod
    def parse(cls, chain: str, key: str, chain_place: object, key_place: object) -> Self:
        """From PEM, in any order: the leaf is the certificate that matches the key."""
        private = _load_private_key(key, key_place)
        try:
            found = x509.load_pem_x509_certificates(chain.encode())
            leaves = [each for each in found if each.public_key() == private.public_key()]
        except (ValueError, UnsupportedAlgorithm):
            step = "Give the one that starts with -----BEGIN CERTIFICATE-----, such as fullchain.pem."
            raise BadInput(chain_place, "This holds no certificate in PEM, or a damaged one.", step) from None
        if not leaves:
            raise BadInput(
                key_place, "This is not the certificate's key.", "Give the two that belong together."
            )
        return cls((leaves[0], *(each for each in found if each != leaves[0])), private)

    @classmethod
    def stored(cls, entry: Mapping[str, object], name: str, place: str, next_step: str) -> Self:
        """From Vault. It must be for `name`. Expiry is ignored, so that it does not block other changes."""
        pair = cls.parse(str(entry.get("certificate")), str(entry.get("key")), place, place)
        for problem in certificate_problems(pair.chain[0], name, pair.chain[0].not_valid_after_utc):
            raise BadInput(place, f"The certificate {problem}.", next_step)
        return pair

    @property
    def chain_pem(self) -> str:
        return "".join(each.public_bytes(_PEM).decode() for each in self.chain)

    @property
    def key_pem(self) -> str:
        plain = serialization.NoEncryption()
        return self.key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, plain).decode()

    @property
    def pem(self) -> str:
        """As a host's credential has it."""
        return self.key_pem + self.chain_pem

    @property
    def is_self_signed(self) -> bool:
        return self.chain[0].issuer == self.chain[0].subject


def certificate_problems(certificate: x509.Certificate, name: str, now: datetime) -> list[str]:
    """Why a client would refuse this certificate for `name`, whoever signed it."""
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    key = certificate.public_key()
    strong = (isinstance(key, rsa.RSAPublicKey) and key.key_size >= MIN_RSA_BITS) or (
        isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, CURVES)
    )
    checks = {
        f"is not for {name}": not _matches_name(certificate, name),
        f"expired on {end:%Y-%m-%d}": now > end,
        f"is not valid before {start:%Y-%m-%d %H:%M} UTC": now < start,
        f"has a key that is not P-256, P-384 or RSA of {MIN_RSA_BITS} bits or more": not strong,
    }
    return [problem for problem, applies in checks.items() if applies]


def fingerprint(certificate: x509.Certificate) -> str:
    """In the format of `openssl x509 -fingerprint -sha256`."""
    return certificate.fingerprint(hashes.SHA256()).hex(":").upper()


def _load_private_key(pem: str, place: object) -> PrivateKeyTypes:
    try:
        return serialization.load_pem_private_key(pem.encode(), password=None)
    except TypeError:
        raise BadInput(place, "This key has a passphrase.", "Remove it with `openssl pkey`.") from None
    except (ValueError, UnsupportedAlgorithm):
        step = "Give the one with PRIVATE KEY in its first line, such as privkey.pem."
        raise BadInput(place, "This holds no private key in PEM, or a damaged one.", step) from None


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _matches_name(certificate: x509.Certificate, name: str) -> bool:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return False
    if isinstance(wanted := _general_name(name), x509.IPAddress):
        return wanted in names
    listed = {each.lower() for each in names.get_values_for_type(x509.DNSName)}
    return not listed.isdisjoint({name, "*." + name.partition(".")[2]})
