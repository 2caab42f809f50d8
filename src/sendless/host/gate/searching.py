"""One page of a search. It is cut from the hits that the agent may see, so its edges show no others.

Gmail's own pages would: a short one, or a token that leads to nothing, marks a blocked message.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sendless.host.gate import presentation
from sendless.host.gate.call import Call
from sendless.host.gate.fetch import Mail, load_each
from sendless.host.mail.sanitize import clean_line
from sendless.host.mail.wrapper import wrap
from sendless.host.policy.account_security import is_account_security
from sendless.host.policy.decide import BY_DEFAULT, Ruling

SECONDS = 30  # of the minute that OpenClaw waits for a tool
_LISTED_AT_ONCE = 25


@dataclass(frozen=True)
class Cursor:
    """Kept in the gate. The agent gets a random name for it."""

    query: str
    waiting: tuple[str, ...] = ()  # listed by Gmail, and not yet looked at
    following: str | None = ""  # Gmail's token: empty at first, and None at the end


@dataclass(frozen=True)
class Held:
    """A hit that the rules hold back, and that `transparency` may own up to."""

    received: str
    sender: str

    def shown(self, width: int) -> dict[str, object]:
        return {"received": self.received, "summary": wrap(f"From: {clean_line(self.sender, width)}")}


@dataclass
class Page:
    hits: list[presentation.Hit] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)
    rest: Cursor | None = None


def page(call: Call, start: Cursor, size: int, overall: Ruling) -> Page:
    found, deadline = Page(), time.monotonic() + SECONDS
    outlined = call.policy.transparency == "outlined"
    for number, cursor in enumerate(_listings(call, start, size + 1)):
        if number > 1 and time.monotonic() > deadline:  # each call gets at least one listing further
            found.rest = cursor
            break
        ids = [each for each in cursor.waiting if not call.shared.foreign.get((call.mailbox, each))]
        for message_id, item in load_each(call, ids, lambda mail: (mail.id, _judge(call, mail, overall))):
            takes_a_place = isinstance(item, presentation.Hit) or (item is not None and outlined)
            if takes_a_place and len(found.hits) + outlined * len(found.held) == size:
                found.rest = Cursor(start.query, tuple(ids[ids.index(message_id) :]), cursor.following)
                return found
            if isinstance(item, presentation.Hit):
                found.hits.append(item)
            elif item:
                found.held.append(item)
    return found


def _listings(call: Call, cursor: Cursor, size: int) -> Iterator[Cursor]:
    yield cursor
    while cursor.following is not None:
        listed = call.lane("read", "search", query=cursor.query, max=size, page=cursor.following or None)
        ids = tuple(each["id"] for each in listed.get("messages") or ())
        cursor, size = Cursor(cursor.query, ids, listed.get("nextPageToken") or None), _LISTED_AT_ONCE
        yield cursor


def _judge(call: Call, mail: Mail, overall: Ruling) -> presentation.Hit | Held | None:
    if mail.facts.whose == "another's":
        call.shared.foreign.put((call.mailbox, mail.id), True)
        return None
    findable = call.ruling("search", mail.facts).effect in ("allow", overall.effect)
    reading = call.ruling("read", replace(mail.facts, whose="own"))
    readable = reading.effect == "allow"
    if findable and readable:
        return presentation.hit(call, mail, snippet=True)
    # Its subject may be the code, and a count would let a query test one guess at it after another.
    if is_account_security(mail.message) is not False:
        return None
    if findable:
        return presentation.hit(call, mail, snippet=mail.facts.whose == "triage" and reading == BY_DEFAULT)
    if call.policy.transparency == "invisible":
        return None
    return Held(mail.received.isoformat(), ", ".join(mail.facts.senders or ()))
