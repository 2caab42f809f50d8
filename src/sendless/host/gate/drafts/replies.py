"""Whether a message may be answered, and to whom the answer goes."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sendless.host.gate.drafts.addresses import adopted, distinct, is_own
from sendless.host.gate.drafts.content import one_line, unfolded
from sendless.host.mail.message import Address, Message
from sendless.host.policy.model import ReplyGuard

_PREFIXES = re.compile(r"\A(?:re: *)+", re.IGNORECASE)
_NOBODY = re.compile(r"(?:.*[-_.+])?(?:no|do[-_.]?not)[-_.]?reply(?:[-_.+].*)?")
_DAEMONS = {"mailer-daemon", "postmaster"}


def guards(message: Message, label_ids: Collection[str], own: Collection[str]) -> set[ReplyGuard]:
    """The permissions that a reply to this message needs from the site."""
    found: set[ReplyGuard] = set()
    people = (*message.addresses("from"), *message.reply_to)
    if "SENT" in label_ids or any(is_own(person.address, own) for person in people):
        found.add("self")
    if machine := _machine(message):
        found.add(machine)
    return found


def _machine(message: Message) -> ReplyGuard | None:
    """One kind, the most telling sign first: a bounce is also auto-submitted, a vacation notice also bulk."""

    def says(header: str) -> set[str]:
        return {re.split(r"[;(]", value)[0].strip().lower() for value in message.get_all(header)}

    names = [person.address.lower().rpartition("@")[0] for person in _answer_to(message)]
    if (
        "multipart/report" in says("content-type")
        or says("x-failed-recipients")
        or _DAEMONS.intersection(names)
    ):
        return "bounce"
    if says("list-id") or says("list-post") or says("list-unsubscribe"):
        return "list"
    if says("auto-submitted") - {"no"} or says("x-autoreply") or says("x-autorespond"):
        return "auto-responder"
    if "auto_reply" in says("precedence") or any(map(_NOBODY.fullmatch, names)):
        return "auto-responder"
    if says("precedence") & {"bulk", "list", "junk"}:
        return "list"
    return "bounce" if "<>" in says("return-path") else None


def _answer_to(message: Message) -> tuple[Address, ...]:
    return message.reply_to or ((message.sender,) if message.sender else ())


def recipients(
    message: Message, own: Collection[str], *, everyone: bool
) -> tuple[tuple[Address, ...], tuple[Address, ...]]:
    """To and Cc. As in Gmail, an answer to the mailbox's own message goes to those that it went to."""

    def others(people: Sequence[Address]) -> tuple[Address, ...]:
        return distinct(adopted(person) for person in people if not is_own(person.address, own))

    to = others(_answer_to(message))
    if not to and _answer_to(message):
        to = others(message.to) or distinct(map(adopted, _answer_to(message)))
    return to, distinct(others((*message.to, *message.cc)), without=to) if everyone else ()


def topic(subject: str) -> str:
    return _PREFIXES.sub("", one_line(subject))


def same_topic(subject: str, other: str) -> bool:
    return unfolded(topic(subject)) == unfolded(topic(other))


def last_real(messages: Sequence[Mapping[str, Any]]) -> str | None:
    """The id of a thread's newest message that was sent or received, and not thrown away if there is one."""

    def rank(message: Mapping[str, Any]) -> tuple[bool, int]:
        return not {"TRASH", "SPAM"} & {*message.get("labelIds", ())}, int(message.get("internalDate", 0))

    real = [message for message in messages if "DRAFT" not in message.get("labelIds", ())]
    return str(max(reversed(real), key=rank)["id"]) if real else None


def answered(message_id: str, thread: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the mailbox has sent something later in the thread."""
    later = thread[[message["id"] for message in thread].index(message_id) + 1 :]
    return any("SENT" in message.get("labelIds", ()) for message in later)


def headers_of(message: Mapping[str, Any]) -> Message:
    """The headers of a message as Gmail's API has parsed it."""
    headers = message.get("payload", {}).get("headers", ())
    return Message(tuple((header["name"].lower(), header.get("value", "")) for header in headers))
