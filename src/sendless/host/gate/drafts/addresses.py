"""Parses and validates recipients, and formats them for gog."""

import base64
import re
from collections.abc import Collection, Iterable

from sendless.host.gate.drafts.content import one_line
from sendless.host.mail.addresses import without_plus_tag
from sendless.host.mail.message import Address

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"(?!.*=\?){_ATOM}(?:\.{_ATOM})*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+")
_NAMED = re.compile(r'(?:"(?P<quoted>(?:[^"\\]|\\.)*)"\s*|(?P<plain>[^<>@]*))<(?P<address>[^<>]*)>')
_MAX_NAME_LENGTH = 200


def usable(address: str) -> bool:
    return len(address) <= 254 and _ADDRESS.fullmatch(address) is not None


def parse(entry: str) -> Address:
    """One entry is one recipient, so a comma in it is part of the name."""
    entry = entry.strip()
    if re.search(r"[\x00-\x1f\x7f]", entry):
        raise ValueError("a recipient cannot hold a line break or another control character")
    name, address = "", entry
    if named := _NAMED.fullmatch(entry):
        name = named["plain"] or re.sub(r"\\(.)", r"\1", named["quoted"] or "")
        address = named["address"].strip()
    if not usable(address):
        raise ValueError(
            'give one recipient per entry, as "user@example.com" or "Name <user@example.com>". '
            "The address itself must be ASCII, with an international domain in its xn-- form"
        )
    if not _is_valid_name(name):
        raise ValueError(f'a display name has at most {_MAX_NAME_LENGTH} characters, and no "=?"')
    return Address(one_line(name), address)


def from_header(recipient: Address) -> Address:
    """An address from a received header. Its name is dropped if it could not be written back unchanged."""
    return Address(one_line(recipient.name) if _is_valid_name(recipient.name) else "", recipient.address)


def _is_valid_name(name: str) -> bool:
    return len(name) <= _MAX_NAME_LENGTH and "=?" not in name


def distinct(recipients: Iterable[Address], without: Iterable[Address] = ()) -> tuple[Address, ...]:
    first: dict[str, Address] = {}
    for recipient in recipients:
        first.setdefault(recipient.address.lower(), recipient)
    excluded = {recipient.address.lower() for recipient in without}
    return tuple(recipient for address, recipient in first.items() if address not in excluded)


def is_own(address: str, own: Collection[str]) -> bool:
    return without_plus_tag(address) in map(without_plus_tag, own)


def format_for_gog(recipient: Address) -> str:
    """The name is encoded, because gog 0.34 splits at a comma even between quotes."""
    return f"{encoded_word(recipient.name)} <{recipient.address}>" if recipient.name else recipient.address


def encoded_word(text: str) -> str:
    return f"=?utf-8?b?{base64.b64encode(text.encode()).decode()}?="
