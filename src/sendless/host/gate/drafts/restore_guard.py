"""Keeps a key that was used after a backup from writing a second draft once that backup is restored.

The restored ledger has lost such keys, and a draft cannot carry its own. So before the first new draft, the
gate notes the drafts and the sent mail that have appeared since the backup. It holds any draft like them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sendless.host.common.timestamps import timestamp
from sendless.host.gate.calls import idempotency
from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.lanes import NotFound, Outcome, Read, value_of
from sendless.host.gate.drafts.content import Content, unfolded
from sendless.host.gate.store.digest import digest
from sendless.host.gate.store.gaps import Gap, GapMail
from sendless.host.gate.store.ledger import Intent
from sendless.host.mail.message import Address
from sendless.host.mail.payload import headers_of

CLOCK_SKEW_SECONDS = 5 * 60  # between the old host and Gmail
_BATCH = 10  # Each batch is saved, so that a call that runs out of quota leaves less for the next.


def hold_if_written_in_gap(call: Call, intent: Intent, content: Content) -> None:
    """Raises a Refusal if it is held, or Gmail could not be asked. The caller holds the ledger lock."""
    headers = _digest((person for _, person in content.recipients), content.subject)
    similar = {
        mail.message_id: gap
        for gap in call.ledger.gaps.watched(call.mailbox)
        for mail in _mail_of(call, gap)
        if mail.headers == headers or mail.thread_id == content.thread_id
    }
    if not similar:
        return
    for earlier in call.ledger.held_after_restore(call.mailbox):
        resembles = earlier.plan["summary"]["resembles"]
        is_released = earlier.state == "void" and earlier.key == intent.key
        explains_it = earlier.state == "done" and len(resembles) == 1
        if is_released or explains_it:
            similar = {message_id: gap for message_id, gap in similar.items() if message_id not in resembles}
    if similar:
        since = timestamp(min(gap.since for gap in similar.values()))
        reason = (
            f"The ledger was restored from a backup of {since}, and a draft or a sent mail from after that "
            "has the same recipients and subject, or the same thread. This call wrote nothing."
        )
        plan = {**intent.plan, "summary": {**intent.plan["summary"], "resembles": sorted(similar)}}
        idempotency.receipt_or_refusal(
            call, call.ledger.hold(replace(intent, plan=plan), reason), lambda: None
        )


def _mail_of(call: Call, gap: Gap) -> list[GapMail]:
    gaps = call.ledger.gaps
    if gap.listed is None:
        known = {own.message_id for own in call.ledger.drafts(call.mailbox).values()}
        gaps.save(gap, [mail for mail in _search(call, gap) if mail.message_id not in known])
    unread = [mail for mail in gaps.mail(gap) if mail.headers is None]
    wanted = {"format": "metadata", "headers": ["To", "Cc", "Bcc", "Subject"]}
    for start in range(0, len(unread), _BATCH):
        batch = unread[start : start + _BATCH]
        outcomes = call.lanes.read(*(Read("messages.get", {"id": x.message_id, **wanted}) for x in batch))
        gaps.save(gap, [x._replace(headers=_headers(each)) for x, each in zip(batch, outcomes, strict=True)])
    return gaps.mail(gap)


def _search(call: Call, gap: Gap) -> Iterator[GapMail]:
    """Up to now, since a draft gets a new date when a person edits or sends it."""
    for folder in ("draft", "sent"):
        query = {"query": f"in:{folder} after:{int(gap.since) - CLOCK_SKEW_SECONDS}", "max": 100}
        page: dict[str, str] | None = {}
        while page is not None:
            found = call.lanes.get(Read("messages.list", query | page))
            yield from (GapMail(hit["id"], hit["threadId"], None) for hit in found.get("messages", ()))
            page = {"page": found["nextPageToken"]} if found.get("nextPageToken") else None


def _headers(outcome: Outcome) -> str:
    message = headers_of({} if isinstance(outcome, NotFound) else value_of(outcome).get("payload", {}))
    return _digest((*message.to, *message.cc, *message.bcc), message.subject)


def _digest(recipients: Iterable[Address], subject: str) -> str:
    return digest([sorted({person.address.lower() for person in recipients}), unfolded(subject).casefold()])
