"""Read the certificate and key that an operator gives to a command."""

from datetime import UTC, datetime
from pathlib import Path

from sendless.credentials.certificate import KeyPair, certificate_problems
from sendless.errors import BadInput
from sendless.site.text import read_text


def read_pair(certificate: Path, key: Path, name: str) -> KeyPair:
    chain_text, key_text = (read_text(path, "Check the path.") for path in (certificate, key))
    pair = KeyPair.parse(chain_text, key_text, certificate, key)
    require_usable(pair, name, certificate, f"Give one that is valid now for {name}.")
    return pair


def require_usable(pair: KeyPair, name: str, place: object, next_step: str) -> None:
    if problems := certificate_problems(pair.chain[0], name, datetime.now(UTC)):
        raise BadInput(place, f"The certificate {' and '.join(problems)}.", next_step)
