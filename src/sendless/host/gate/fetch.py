"""The one door through which mail enters the gate, and where it is put to the rules."""

import threading
from base64 import urlsafe_b64decode
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import takewhile
from typing import TypeVar

from sendless.host.gate import send_as
from sendless.host.gate.call import Call, NotFound
from sendless.host.mail.authentication import verdicts
from sendless.host.mail.message import Message
from sendless.host.mail.parse import parse
from sendless.host.mail.quotes import without_quotes
from sendless.host.policy.account_security import is_account_security
from sendless.host.policy.decide import BY_ROUTING, Facts, Ruling, strictest
from sendless.host.policy.model import TRIAGE_LABEL, Action, Effect
from sendless.host.policy.routing import Registry, own_address, route, whose
from sendless.host.renderer.visible import visible_text

T = TypeVar("T")

_AT_ONCE = 3  # each may be tens of megabytes
# Parsing takes several times a message's size in memory, and holds the interpreter's lock in any case.
_parsing = threading.Lock()


@dataclass(frozen=True)
class Mail:
    """What Gmail says of a message, which no sender can alter, the message, and what the rules need of it."""

    id: str
    thread_id: str
    label_ids: tuple[str, ...]
    received: datetime
    message: Message
    routed: tuple[str, ...]  # the mailbox's addresses that it belongs to, if the mailbox is shared
    address: str | None  # the one of those that is this agent's
    facts: Facts

    @property
    def about(self) -> dict[str, object]:
        """For an approver."""
        senders = ", ".join(self.facts.senders or ())
        return {"message_id": self.id, "from": senders, "subject": self.message.subject[:200]}


def fetch(call: Call, message_id: str) -> Mail:
    """A message that the agent may read."""
    mail = load(call, message_id)
    call.require("read", mail.facts, messages=[mail.about])
    return mail


def unblocked(call: Call, message_ids: Sequence[str]) -> list[str]:
    """Those that the agent may read, or ask to."""
    if not is_screened(call, "read"):
        return [] if call.ruling("read").effect == "deny" else list(message_ids)
    rulings = load_each(call, message_ids, lambda mail: (mail.id, call.ruling("read", mail.facts)))
    return [message_id for message_id, ruling in rulings if ruling.effect != "deny"]


def require_change(
    call: Call,
    action: Action,
    message_ids: Sequence[str],
    add: Collection[str] = (),
    remove: Collection[str] = (),
) -> None:
    """All of the messages, or none. `add` and `remove` are the names in a `label` call."""
    if not (is_screened(call, action) or call.ruling(action).effect == "ask"):
        return call.require(action)
    found = list(load_each(call, message_ids, lambda mail: (mail.facts, mail.about)))
    if any(facts.whose == "triage" for facts, _ in found) and (remove or set(add) != {TRIAGE_LABEL}):
        call.refuse(BY_ROUTING)
    ruling = strictest([call.ruling(action), *(call.ruling(action, facts) for facts, _ in found)])
    return call.obey(action, ruling, messages=[about for _, about in found])


def require_forwardable(call: Call, mail: Mail) -> None:
    """A forward carries the quotations that `read` would drop, into a draft that the agent can read."""
    if is_screened(call, "read"):
        texts = (visible_text(mail.message, keep_links=False).text, mail.message.text or "")
        if Quotations(call).withheld(mail, "\n".join(texts)):
            call.refuse(Ruling("deny", "quotation"))


class Quotations:
    """Keeps blocked mail from coming out in a later message of its thread. One serves one thread."""

    def __init__(self, call: Call, permitted: Sequence[Effect] = ("allow",)) -> None:
        self._call, self._permitted, self._lock = call, permitted, threading.Lock()
        self._ids: list[str] = []
        self._open: dict[str, bool] = {}

    def is_open(self, mail: Mail) -> bool:
        self._open[mail.id] = self._call.ruling("read", mail.facts).effect in self._permitted
        return self._open[mail.id]

    def withheld(self, mail: Mail, text: str) -> bool:
        if not is_screened(self._call, "read") or without_quotes(text) == text.rstrip():
            return False
        with self._lock:
            self._ids = self._ids or thread_ids(self._call, mail.thread_id)
            earlier = list(takewhile(lambda each: each != mail.id, self._ids))
            unknown = [each for each in earlier if each not in self._open]
            known_open = all(self._open.get(each, True) for each in earlier)
            return not (known_open and all(load_each(self._call, unknown, self.is_open)))


def draft_facts(recipients: Sequence[str], subject: str, *, attachments: bool, source: Mail | None) -> Facts:
    """Sender, labels, age and kind are those of the message that it answers or forwards."""
    facts = source.facts if source else Facts()
    return replace(facts, recipients=tuple(recipients), subject=subject, attachments=attachments)


def load(call: Call, message_id: str) -> Mail:
    """Any message. Nothing of it may reach the agent before the rules have seen its facts."""
    found = call.lane("read", "get_message", message_id=message_id, format="raw")["message"]
    with _parsing:
        message = parse(urlsafe_b64decode(found.pop("raw", "") + "=="))
    label_ids = tuple(found.get("labelIds") or ())
    received = datetime.fromtimestamp(int(found.get("internalDate", 0)) // 1000, UTC)
    routed = route(message, label_ids, registry(call)) if is_shared(call) else ()
    address = own_address(routed, call.policy.identities)
    facts = _facts(call, message, label_ids, received, routed)
    return Mail(found["id"], found["threadId"], label_ids, received, message, routed, address, facts)


def load_each(call: Call, message_ids: Sequence[str], use: Callable[[Mail], T]) -> Iterator[T]:
    """In order, a few at a time, and only as far as the caller reads. A message that has gone is left out."""

    def one(message_id: str) -> list[T]:
        try:
            return [use(load(call, message_id))]
        except NotFound:
            return []

    for start in range(0, len(message_ids), _AT_ONCE):
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            batch = list(pool.map(one, message_ids[start : start + _AT_ONCE]))
        yield from (result for results in batch for result in results)


def thread_ids(call: Call, thread_id: str) -> list[str]:
    """Oldest first, and blocked ones too."""
    thread = call.lane("read", "get_thread", thread_id=thread_id)["thread"]
    return [each["id"] for each in thread.get("messages") or ()]


def is_screened(call: Call, action: Action) -> bool:
    """Whether the ruling can differ from one message to the next."""
    return is_shared(call) or call.depends_on_mail(action)


def is_shared(call: Call) -> bool:
    return bool(call.policy.identities or call.policy.triage or _others(call))


def registry(call: Call) -> Registry:
    """The site's addresses count even once Gmail has lost them, or their mail would fall to triage."""
    addresses = (call.account, *send_as.verified(call), *_others(call), *call.policy.identities)
    return Registry(call.account, addresses, call.config.mailboxes[call.mailbox].catch_all)


def label_names(call: Call, label_ids: Sequence[str]) -> tuple[str, ...]:
    """Gmail's own labels are their ids, which saves most calls a trip to Google."""
    key = (call.mailbox, "labels")
    names = call.shared.settings.get(key) or {}
    if any(each.startswith("Label_") and each not in names for each in label_ids):
        listed = call.lane("read", "list_labels").get("labels") or ()
        names = call.shared.settings.put(key, {label["id"]: label["name"] for label in listed})
    return tuple(names.get(each, each) for each in label_ids)


def _others(call: Call) -> tuple[str, ...]:
    return call.config.mailboxes[call.mailbox].others


def _facts(
    call: Call, message: Message, label_ids: Sequence[str], received: datetime, routed: Sequence[str]
) -> Facts:
    """What costs time is found only where a rule asks for it."""
    policy, whole = call.policy, not message.unreadable
    recipients = (*routed[-1:], *(each.address for each in (*message.to, *message.cc, *message.bcc)))
    return Facts(
        senders=tuple(each.address for each in message.addresses("from")) or None,
        dmarc_pass=verdicts(message).dmarc == "pass",
        recipients=recipients if whole else None,
        labels=label_names(call, label_ids) if any(rule.labels for rule in policy.rules) else (),
        subject=message.subject if whole and len(message.get_all("subject")) < 2 else None,
        age=datetime.fromtimestamp(call.ledger.clock(), UTC) - received,
        attachments=bool(message.attachments) if whole else None,
        account_security=is_account_security(message) if any(rule.kind for rule in policy.rules) else None,
        whose=whose(routed, policy.identities, _others(call), triage=policy.triage)
        if is_shared(call)
        else "own",
    )
