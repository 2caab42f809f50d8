"""Whether a message may be answered, and to whom the answer goes."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import dropwhile
from typing import NamedTuple

from sendless.host.gate.calls.label_cache import Metadata
from sendless.host.gate.drafts.addresses import distinct, from_header, is_own
from sendless.host.gate.drafts.content import one_line, unfolded
from sendless.host.mail.addresses import canonicalize, normalize
from sendless.host.mail.automated import automated_kind
from sendless.host.mail.message import Address, Message
from sendless.host.policy.model import ReplyGuard

_PREFIXES = re.compile(r"\A(?:re: *)+", re.IGNORECASE)
_GROUP_ADDRESS = re.compile(r"(?:mailto:|\Alist )([^\s<>;?]{1,254})")


class Reply(NamedTuple):
    to: tuple[Address, ...]
    others: tuple[Address, ...]  # whom a reply to all also goes to
    guards: set[ReplyGuard]  # the permissions that it needs from the site


def plan(message: Message, label_ids: Collection[str], own: Collection[str]) -> Reply:
    """`own` is the mailbox's addresses, which a reply goes to only if there is nobody else."""
    group = _own_group(message, own)
    is_passed_on = bool(group) or any(is_own(each.address, own) for each in message.addresses("from"))

    def others(people: Iterable[Address]) -> tuple[Address, ...]:
        return distinct(
            from_header(person) for person in people if not is_own(person.address, [*own, *group])
        )

    usual = message.reply_to or ((message.sender,) if message.sender else ())
    relayed_for: tuple[Address, ...] = ()
    if "SENT" in label_ids and (addressed := others(message.to) or others(message.cc)):
        to = addressed
    elif is_passed_on:
        # A group that rewrites From, to pass DMARC, keeps the author in X-Original-From.
        names = ("reply-to", "x-original-from", "from", "x-original-sender")
        relayed_for = next(filter(None, (others(message.addresses(name)) for name in names)), ())
        to = relayed_for or others(message.to)
    else:
        to = others(usual)
    guards: set[ReplyGuard] = {kind} if (kind := automated_kind(message, relayed_for)) else set()
    if not to and usual:
        to = distinct(map(from_header, usual))
        guards.add("self")
    return Reply(to, distinct(others((*message.to, *message.cc)), without=to), guards)


def _own_group(message: Message, own: Collection[str]) -> list[str]:
    """The address of the group that passed this on, if that is the mailbox's or is at one of its domains."""
    named = _GROUP_ADDRESS.findall(f"{message.get('mailing-list')} {message.get('list-post')}")[:2]
    domains = {canonicalize(each).rpartition("@")[2] for each in own} - {"gmail.com"}
    is_google_group = bool(message.get("x-original-sender") or message.get("x-original-from"))
    return [
        each
        for each in named
        if is_own(each, own) or (is_google_group and normalize(each).rpartition("@")[2] in domains)
    ]


def base_subject(subject: str) -> str:
    return _PREFIXES.sub("", one_line(subject))


def same_subject(subject: str, other: str) -> bool:
    return unfolded(base_subject(subject)) == unfolded(base_subject(other))


def newest_first(thread: Sequence[Metadata]) -> list[Metadata]:
    """A thread's sent and received messages, with those in Trash or Spam last."""

    def rank(message: Metadata) -> tuple[bool, int]:
        return {"TRASH", "SPAM"}.isdisjoint(message.label_ids), message.internal_date

    return sorted((message for message in thread if "DRAFT" not in message.label_ids), key=rank)[::-1]


def sent_after(message_id: str, thread: Sequence[Metadata]) -> list[Metadata]:
    """What the mailbox has sent later in the thread."""
    later = list(dropwhile(lambda message: message.id != message_id, thread))[1:]
    return [message for message in later if "SENT" in message.label_ids]
