"""As much of DNS as it takes to read a question and answer it with one IPv4 address."""

import struct
from ipaddress import IPv4Address

HEADER_SIZE = 12
A = b"\x00\x01"
ANSWER, NXDOMAIN = 0x8580, 0x8583


def labels(query: bytes) -> list[bytes]:
    """The labels of the first question's name, as far as the query has them."""
    found, rest = [], query[HEADER_SIZE:]
    while rest and (size := rest[0]):
        found.append(rest[1 : size + 1])
        rest = rest[size + 1 :]
    return found


def response(query: bytes, address: IPv4Address | None) -> bytes:
    """With no address, the name does not exist. With one, it has no record of any other type."""
    end = HEADER_SIZE + sum(len(label) + 1 for label in labels(query)) + 5
    question, record = query[HEADER_SIZE:end], b""
    if address and question[-4:-2] == A:
        record = struct.pack("!HHHIH", 0xC000 | HEADER_SIZE, 1, 1, 0, 4) + address.packed
    header = struct.pack("!5H", ANSWER if address else NXDOMAIN, 1, bool(record), 0, 0)
    return query[:2] + header + question + record
