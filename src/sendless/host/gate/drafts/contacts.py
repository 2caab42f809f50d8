"""Flags recipients that the mailbox has never written to, which can be a sign of prompt injection."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.lanes import LaneFailure, NotFound, Outcome, Read, value_of
from sendless.host.gate.drafts.content import RECIPIENT_FIELDS, Content
from sendless.host.mail.message import Address
from sendless.host.mail.paging import fitting
from sendless.host.mail.payload import headers_of
from sendless.host.mail.wrapper import wrap

_HITS_CHECKED = 3
# Of a receipt, so that a client's cut-off never truncates a wrapper.
_RECIPIENT_CHARACTERS, _DROPPED_CHARACTERS = 8000, 3000


def first_contacts(
    call: Call, recipients: Iterable[str], known: Mapping[str, bool | None]
) -> dict[str, bool | None]:
    """By lower-case address. None where Sent could not be searched."""
    flags = {address: known.get(address) for address in map(str.lower, recipients)}
    with suppress(LaneFailure):
        hits = _search_sent(call, [address for address, flag in flags.items() if flag is None])
        # Gmail's search also finds longer addresses and display names, so each hit is checked in turn.
        while hits:
            flags |= {address: True for address, ids in hits.items() if not ids}
            hits = {address: ids for address, ids in hits.items() if ids}
            sent_to = _recipients_of(call, {ids[0] for ids in hits.values()})
            flags |= {address: False for address, ids in hits.items() if address in sent_to[ids[0]]}
            hits = {address: ids[1:] for address, ids in hits.items() if flags[address] is None}
    return flags


def _search_sent(call: Call, addresses: Sequence[str]) -> dict[str, list[str]]:
    def search(address: str) -> Read:
        anywhere = " OR ".join(f'{field}:"{address}"' for field in RECIPIENT_FIELDS)
        return Read("messages.list", {"query": f"in:sent ({anywhere})", "max": _HITS_CHECKED})

    listings = map(value_of, call.lanes.read(*map(search, addresses)))
    found = ([hit["id"] for hit in listing.get("messages", ())] for listing in listings)
    return dict(zip(addresses, found, strict=True))


def _recipients_of(call: Call, message_ids: Collection[str]) -> dict[str, set[str]]:
    def addresses(outcome: Outcome) -> set[str]:
        sent = headers_of({} if isinstance(outcome, NotFound) else value_of(outcome).get("payload", {}))
        return {person.address.lower() for person in (*sent.to, *sent.cc, *sent.bcc)}

    headers = {"format": "metadata", "headers": ["To", "Cc", "Bcc"]}
    outcomes = call.lanes.read(*(Read("messages.get", {"id": each, **headers}) for each in message_ids))
    return dict(zip(message_ids, map(addresses, outcomes), strict=True))


def receipt_fields(
    content: Content, before: Content | None, flags: Mapping[str, bool | None], typed: Collection[str]
) -> dict[str, object]:
    """First contacts come first. `before` is the draft that an update replaces."""
    kept = {person.address.lower() for _, person in content.recipients}
    dropped = [x for x in (before.recipients if before else ()) if x[1].address.lower() not in kept]
    ordered = sorted(content.recipients, key=lambda entry: flags[entry[1].address.lower()] is False)

    def entry(field: str, person: Address) -> dict[str, object]:
        """An address that the agent has not typed may be a sender's text, so it is wrapped."""
        return {
            "address": person.address if person.address in typed else wrap(person.address),
            "field": field,
        }

    recipients = [entry(*each) | {"first_contact": flags[each[1].address.lower()]} for each in ordered]
    fields = {"recipients": fitting(recipients, _RECIPIENT_CHARACTERS), "recipient_count": len(ordered)}
    if dropped:
        fields["dropped_recipients"] = fitting([entry(*each) for each in dropped], _DROPPED_CHARACTERS)
        fields["dropped_count"] = len(dropped)
    return fields
