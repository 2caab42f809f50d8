"""Which recipients the mailbox has never written to: the mark of a draft that a stranger has steered."""

import json
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sendless.host.gate.call import Call, LaneFailure
from sendless.host.gate.drafts.content import FIELDS, Content
from sendless.host.gate.drafts.replies import headers_of
from sendless.host.mail.wrapper import wrap

_AT_ONCE = 4
_HITS_CHECKED = 3
_LISTED_CHARACTERS = 8000  # so that a client's cut-off never takes the end off a wrapper


def first_contacts(call: Call, content: Content, known: Mapping[str, bool | None]) -> dict[str, bool | None]:
    """By lower-case address. None where Sent could not be searched."""
    flags = {person.address.lower(): known.get(person.address.lower()) for _, person in content.recipients}
    unknown = [address for address, flag in flags.items() if flag is None]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return flags | dict(zip(unknown, pool.map(partial(_never_written_to, call), unknown), strict=True))


def _never_written_to(call: Call, address: str) -> bool | None:
    """Gmail's search also finds longer addresses and display names, so each hit is checked."""
    anywhere = " OR ".join(f'{field}:"{address}"' for field in FIELDS)
    try:
        for hit in (
            call.lane("read", "search", query=f"in:sent ({anywhere})", max=_HITS_CHECKED)["messages"] or []
        ):
            found = call.lane(
                "read", "get_message", message_id=hit["id"], format="metadata", headers=["To", "Cc", "Bcc"]
            )
            sent = headers_of(found["message"])
            if any(person.address.lower() == address for person in (*sent.to, *sent.cc, *sent.bcc)):
                return False
    except LaneFailure:
        return None
    return True


def described(
    content: Content, flags: Mapping[str, bool | None], typed: Collection[str]
) -> dict[str, object]:
    """For a receipt, strangers first. An address that the agent did not just type may be a sender's text."""
    entries, room = [], _LISTED_CHARACTERS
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
