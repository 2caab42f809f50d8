"""Whether a message may be answered, and to whom the answer goes."""

import re
from collections.abc import Collection, Sequence
from itertools import dropwhile

from sendless.host.gate.calls.label_cache import Metadata
from sendless.host.gate.drafts.addresses import distinct, from_header, is_own
from sendless.host.gate.drafts.content import one_line, unfolded
from sendless.host.mail.message import Address, Message
from sendless.host.policy.model import ReplyGuard

_PREFIXES = re.compile(r"\A(?:re: *)+", re.IGNORECASE)
_NO_REPLY = re.compile(r"(?:.*[-_.+])?(?:no|do[-_.]?not)[-_.]?reply(?:[-_.+].*)?")
_DAEMONS = {"mailer-daemon", "postmaster"}


def guards(message: Message, label_ids: Collection[str], own: Collection[str]) -> set[ReplyGuard]:
    """The permissions that a reply to this message needs from the site."""
    found: set[ReplyGuard] = set()
    people = (*message.addresses("from"), *message.reply_to)
    if "SENT" in label_ids or any(is_own(person.address, own) for person in people):
        found.add("self")
    if machine := _automated_kind(message):
        found.add(machine)
    return found


def _automated_kind(message: Message) -> ReplyGuard | None:
    """Tests the most specific sign first: a bounce is also auto-submitted, and a vacation notice is bulk."""

    def values(header: str) -> set[str]:
        return {re.split(r"[;(]", value)[0].strip().lower() for value in message.get_all(header)}

    names = [person.address.lower().rpartition("@")[0] for person in _reply_addresses(message)]
    if (
        "multipart/report" in values("content-type")
        or values("x-failed-recipients")
        or _DAEMONS.intersection(names)
    ):
        return "bounce"
    if values("list-id") or values("list-post") or values("list-unsubscribe"):
        return "list"
    if values("auto-submitted") - {"no"} or values("x-autoreply") or values("x-autorespond"):
        return "auto-responder"
    if "auto_reply" in values("precedence") or any(map(_NO_REPLY.fullmatch, names)):
        return "auto-responder"
    if values("precedence") & {"bulk", "list", "junk"}:
        return "list"
    return "bounce" if "<>" in values("return-path") else None


def _reply_addresses(message: Message) -> tuple[Address, ...]:
    return message.reply_to or ((message.sender,) if message.sender else ())


def recipients(
    message: Message, own: Collection[str], *, everyone: bool
) -> tuple[tuple[Address, ...], tuple[Address, ...]]:
    """To and Cc. As in Gmail, an answer to the mailbox's own message goes to those that it went to."""

    def others(people: Sequence[Address]) -> tuple[Address, ...]:
        return distinct(from_header(person) for person in people if not is_own(person.address, own))

    to = others(_reply_addresses(message))
    if not to and _reply_addresses(message):
        to = others(message.to) or distinct(map(from_header, _reply_addresses(message)))
    return to, distinct(others((*message.to, *message.cc)), without=to) if everyone else ()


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
