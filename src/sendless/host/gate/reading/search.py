"""One page of search results, counted in hits that the agent may see.

Gmail's own pages are not passed on: a short page, or a token for an empty one, would reveal blocked mail.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sendless.host.gate.calls.call import Call
from sendless.host.gate.reading import presentation
from sendless.host.gate.reading.fetch import Mail, load_each
from sendless.host.mail.sanitize import clean_line
from sendless.host.mail.wrapper import wrap
from sendless.host.policy.account_security import is_account_security
from sendless.host.policy.decide import DEFAULT_DENY, Ruling

TIME_LIMIT = 30  # seconds; OpenClaw waits a minute for a tool
_BATCH_SIZE = 25


@dataclass(frozen=True)
class Cursor:
    """A position in the results. The agent gets only a page token for it."""

    query: str
    unchecked: tuple[str, ...] = ()  # ids that Gmail has listed, and the gate has not fetched
    gmail_token: str | None = ""  # empty at first, and None at the end


@dataclass(frozen=True)
class BlockedHit:
    """A hit that the rules block. The `transparency` setting may still count or outline it."""

    received: str
    sender: str

    def render(self, width: int) -> dict[str, object]:
        return {"received": self.received, "summary": wrap(f"From: {clean_line(self.sender, width)}")}


@dataclass
class Page:
    hits: list[presentation.Hit] = field(default_factory=list)
    blocked: list[BlockedHit] = field(default_factory=list)
    rest: Cursor | None = None


def search_page(call: Call, start: Cursor, size: int, overall: Ruling) -> Page:
    found, deadline = Page(), time.monotonic() + TIME_LIMIT
    outlined, other_agents_mail = call.policy.transparency == "outlined", call.context.other_agents_mail
    for number, cursor in enumerate(_batches(call, start, size + 1)):
        if number > 1 and time.monotonic() > deadline:  # every call advances by at least one batch
            found.rest = cursor
            break
        ids = [each for each in cursor.unchecked if not other_agents_mail.get((call.mailbox, each))]
        for message_id, item in load_each(call, ids, lambda mail: (mail.id, _screen(call, mail, overall))):
            fills_a_slot = isinstance(item, presentation.Hit) or (item is not None and outlined)
            if fills_a_slot and len(found.hits) + outlined * len(found.blocked) == size:
                found.rest = Cursor(start.query, tuple(ids[ids.index(message_id) :]), cursor.gmail_token)
                return found
            if isinstance(item, presentation.Hit):
                found.hits.append(item)
            elif item:
                found.blocked.append(item)
    return found


def _batches(call: Call, cursor: Cursor, size: int) -> Iterator[Cursor]:
    yield cursor
    while cursor.gmail_token is not None:
        listed = call.lanes.query(
            "read", "search", query=cursor.query, max=size, page=cursor.gmail_token or None
        )
        ids = tuple(each["id"] for each in listed.get("messages") or ())
        cursor, size = Cursor(cursor.query, ids, listed.get("nextPageToken") or None), _BATCH_SIZE
        yield cursor


def _screen(call: Call, mail: Mail, overall: Ruling) -> presentation.Hit | BlockedHit | None:
    if mail.facts.whose == "another's":
        call.context.other_agents_mail.put((call.mailbox, mail.id), True)
        return None
    findable = call.permissions.effect("search", mail.facts) in ("allow", overall.effect)
    reading = call.permissions.ruling("read", replace(mail.facts, whose="own"))
    if findable and reading.effect == "allow":
        return presentation.search_hit(call, mail, snippet=True)
    # The subject may hold a one-time code, and even a count would let queries test guesses at it.
    if is_account_security(mail.message) is not False:
        return None
    if findable:
        snippet = mail.facts.whose == "triage" and reading == DEFAULT_DENY
        return presentation.search_hit(call, mail, snippet=snippet)
    if call.policy.transparency == "invisible":
        return None
    return BlockedHit(mail.received.isoformat(), ", ".join(mail.facts.senders or ()))
