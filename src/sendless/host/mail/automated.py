"""Tells mail from a list or a machine from a person's, by its headers."""

import re
from collections.abc import Sequence
from typing import Literal

from sendless.host.mail.message import Address, Message

Automated = Literal["auto-responder", "list", "bounce"]

_NO_REPLY = re.compile(r"(?:.*[-_.+])?(?:no|do[-_.]?not)[-_.]?reply(?:[-_.+].*)?")
_DAEMONS = {"mailer-daemon", "postmaster"}


def automated_kind(message: Message, relayed_for: Sequence[Address] = ()) -> Automated | None:
    """Tests the most specific sign first: a bounce is also auto-submitted, and a vacation notice is bulk.

    If a contact form or a group has passed it on, the headers that those add to all mail do not count.
    """

    def values(header: str) -> set[str]:
        return {re.split(r"[;(]", value)[0].strip().lower() for value in message.get_all(header)}

    people = relayed_for or message.reply_to or filter(None, [message.sender])
    names = [person.address[:254].lower().rpartition("@")[0] for person in people]
    if (
        "multipart/report" in values("content-type")
        or values("x-failed-recipients")
        or _DAEMONS.intersection(names)
    ):
        return "bounce"
    if not relayed_for and (values("list-id") or values("list-post") or values("list-unsubscribe")):
        return "list"
    harmless = {"no", "auto-generated"} if relayed_for else {"no"}
    if values("auto-submitted") - harmless or values("x-autoreply") or values("x-autorespond"):
        return "auto-responder"
    if "auto_reply" in values("precedence") or any(map(_NO_REPLY.fullmatch, names)):
        return "auto-responder"
    if not relayed_for and values("precedence") & {"bulk", "list", "junk"}:
        return "list"
    return "bounce" if "<>" in values("return-path") else None
