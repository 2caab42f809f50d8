"""The activity log's copy in the journal, to which a gate can add and from which it can take nothing.

The datagrams are in journald's native protocol. journald itself adds the sender's user and unit.
"""

import json
import socket
import struct
from collections.abc import Iterator
from typing import Any

from sendless.host.common.hash_chain import Link

SOCKET = "/run/systemd/journal/socket"
IDENTIFIER = "sendless-activity"
ENTRY_ID = "6f1c0b1e5d7a4c0f9a3e8b52d4c7e901"  # the MESSAGE_ID of an entry, from its gate
START_ID = "b83d52a7c1e94f6d8a0c47e19f25d3b6"  # of root's record that a log was created or put back

Fields = list[tuple[str, object]]
_COPIED = ("agent", "seq", "time", "tool", "mailbox", "decision", "rule", "outcome", "approver", "digest")
_INFO, _NOTICE = 6, 5


def entry_fields(text: str, digest: str, *, is_repeat: bool = False) -> Fields:
    """`text` is the entry as it was hashed, so that whoever has the journal can check the chain."""
    entry = json.loads(text)
    return [
        ("MESSAGE", "(sent again) " * is_repeat + " ".join(_words(entry))),
        ("MESSAGE_ID", ENTRY_ID),
        ("PRIORITY", _INFO if entry["outcome"] == "done" else _NOTICE),
        *((f"SENDLESS_{key.upper()}", entry[key]) for key in _COPIED),
        ("SENDLESS_RECIPIENTS", ", ".join(entry.get("recipients") or ()) or None),
        ("SENDLESS_REPEAT", 1 if is_repeat else None),
        ("SENDLESS_HASH", digest),
        ("SENDLESS_ENTRY", text),
    ]


def record_start(agent: str, head: Link, how: str) -> None:
    """For root, which has put in place a log that ends in `head`. Earlier records are of another log."""
    send(
        SOCKET,
        [
            ("MESSAGE", f"{agent}: the activity log was {how}, and goes on after entry {head[0]}"),
            ("MESSAGE_ID", START_ID),
            ("PRIORITY", _NOTICE),
            ("SENDLESS_AGENT", agent),
            ("SENDLESS_SEQ", head[0]),
            ("SENDLESS_HASH", head[1]),
        ],
        timeout=60,
    )


def send(path: str, fields: Fields, timeout: float) -> None:
    """Raises OSError. Each value goes with its length, so that none can pose as a further field."""
    datagram = bytearray()
    for name, value in (("SYSLOG_IDENTIFIER", IDENTIFIER), *fields):
        if value is not None:
            data = str(value).encode(errors="backslashreplace")
            datagram += name.encode() + b"\n" + struct.pack("<Q", len(data)) + data + b"\n"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        journal.settimeout(timeout)
        journal.connect(path)
        journal.send(datagram)


def _words(entry: dict[str, Any]) -> Iterator[str]:
    yield f"{entry['agent']} #{entry['seq']}: {entry['tool']} {entry['outcome']}"
    if entry["decision"]:
        yield f"({entry['decision']} by {entry['rule']})"
    if recipients := entry.get("recipients"):
        yield f"to {', '.join(recipients)}"
