"""Flags recipients that the mailbox has never written to, which can be a sign of prompt injection."""

import json
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.lanes import LaneFailure
from sendless.host.gate.drafts.content import RECIPIENT_FIELDS, Content
from sendless.host.gate.reading.fetch import headers_of
from sendless.host.mail.wrapper import wrap

_CONCURRENT_SEARCHES = 4
_HITS_CHECKED = 3
_MAX_RECEIPT_CHARACTERS = 8000  # so that a client's cut-off never truncates a wrapper


def first_contacts(call: Call, content: Content, known: Mapping[str, bool | None]) -> dict[str, bool | None]:
    """By lower-case address. None where Sent could not be searched."""
    flags = {person.address.lower(): known.get(person.address.lower()) for _, person in content.recipients}
    unknown = [address for address, flag in flags.items() if flag is None]
    with ThreadPoolExecutor(_CONCURRENT_SEARCHES) as pool:
        return flags | dict(zip(unknown, pool.map(partial(_is_first_contact, call), unknown), strict=True))


def _is_first_contact(call: Call, address: str) -> bool | None:
    """Gmail's search also finds longer addresses and display names, so each hit is checked."""
    anywhere = " OR ".join(f'{field}:"{address}"' for field in RECIPIENT_FIELDS)
    try:
        found = call.lanes.query("read", "search", query=f"in:sent ({anywhere})", max=_HITS_CHECKED)
        for hit in found["messages"] or []:
            sent = headers_of(call.lanes.message("read", hit["id"], "metadata", headers=["To", "Cc", "Bcc"]))
            if any(person.address.lower() == address for person in (*sent.to, *sent.cc, *sent.bcc)):
                return False
    except LaneFailure:
        return None
    return True


def receipt_fields(
    content: Content, flags: Mapping[str, bool | None], typed: Collection[str]
) -> dict[str, object]:
    """First contacts come first. An address not in `typed` may be a sender's text, so it is wrapped."""
    entries, room = [], _MAX_RECEIPT_CHARACTERS
    for field, person in sorted(
        content.recipients, key=lambda entry: flags[entry[1].address.lower()] is False
    ):
        entry = {
            "address": person.address if person.address in typed else wrap(person.address),
            "field": field,
            "first_contact": flags[person.address.lower()],
        }
        if (room := room - len(json.dumps(entry))) >= 0:
            entries.append(entry)
    return {"recipients": entries, "recipient_count": len(content.recipients)}
