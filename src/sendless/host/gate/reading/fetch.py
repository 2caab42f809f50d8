"""Fetches messages from the read lane, and applies the rules to them."""

import threading
from base64 import urlsafe_b64decode
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any, TypeVar

from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.lanes import NotFound
from sendless.host.gate.reading import send_as
from sendless.host.mail.authentication import verdicts
from sendless.host.mail.message import Message
from sendless.host.mail.parse import parse
from sendless.host.mail.quotes import without_quotes
from sendless.host.policy.account_security import is_account_security
from sendless.host.policy.decide import ROUTING_DENY, Facts, Ruling, strictest
from sendless.host.policy.model import TRIAGE_LABEL, Action, Effect
from sendless.host.policy.routing import AddressRegistry, own_address, ownership, route
from sendless.host.renderer.visible import visible_text

T = TypeVar("T")

_CONCURRENT_FETCHES = 3  # each may be tens of megabytes
# Parsing takes several times a message's size in memory, and gains nothing from threads.
_parse_lock = threading.Lock()


@dataclass(frozen=True)
class Mail:
    """A parsed message with Gmail's metadata, which no sender can alter, and the facts for the rules."""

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
        """What an approver is shown."""
        senders = ", ".join(self.facts.senders or ())
        return {"message_id": self.id, "from": senders, "subject": self.message.subject[:200]}


def fetch(call: Call, message_id: str) -> Mail:
    """Load a message, and require permission to read it."""
    mail = load(call, message_id)
    call.permissions.require("read", mail.facts, messages=[mail.about])
    return mail


def visible_ids(call: Call, message_ids: Sequence[str]) -> list[str]:
    """The messages that the agent may read, with or without approval."""
    if not varies_by_message(call, "read"):
        return [] if call.permissions.effect("read") == "deny" else list(message_ids)
    effects = load_each(
        call, message_ids, lambda mail: (mail.id, call.permissions.effect("read", mail.facts))
    )
    return [message_id for message_id, effect in effects if effect != "deny"]


def require_change(
    call: Call,
    action: Action,
    message_ids: Sequence[str],
    add: Collection[str] = (),
    remove: Collection[str] = (),
) -> None:
    """Require permission to change every one of the messages. `add` and `remove` are label names."""
    if not (varies_by_message(call, action) or call.permissions.effect(action) == "ask"):
        return call.permissions.require(action)
    found = list(load_each(call, message_ids, lambda mail: (mail.facts, mail.about)))
    if any(facts.whose == "triage" for facts, _ in found) and (remove or set(add) != {TRIAGE_LABEL}):
        call.permissions.deny(ROUTING_DENY)
    rulings = [call.permissions.ruling(action, facts) for facts, _ in found]
    ruling = strictest([call.permissions.ruling(action), *rulings])
    return call.permissions.enforce(action, ruling, messages=[about for _, about in found])


def require_forwardable(call: Call, mail: Mail) -> None:
    """A forward would copy quotations of blocked mail into a draft, which the agent can then read."""
    if varies_by_message(call, "read"):
        texts = (visible_text(mail.message, keep_links=False).text, mail.message.text or "")
        if QuotationFilter(call).must_drop_quotes(mail, "\n".join(texts)):
            call.permissions.deny(Ruling("deny", "quotation"))


class QuotationFilter:
    """Keeps blocked mail from leaking through quotations later in its thread. Use one for each thread."""

    def __init__(self, call: Call, readable_effects: Sequence[Effect] = ("allow",)) -> None:
        self._call, self._effects, self._lock = call, readable_effects, threading.Lock()
        self._ids: list[str] = []
        self._readable: dict[str, bool] = {}

    def is_readable(self, mail: Mail) -> bool:
        self._readable[mail.id] = self._call.permissions.effect("read", mail.facts) in self._effects
        return self._readable[mail.id]

    def must_drop_quotes(self, mail: Mail, text: str) -> bool:
        if not varies_by_message(self._call, "read") or without_quotes(text) == text.rstrip():
            return False
        with self._lock:
            self._ids = self._ids or thread_ids(self._call, mail.thread_id)
            earlier = list(takewhile(lambda each: each != mail.id, self._ids))
            unknown = [each for each in earlier if each not in self._readable]
            known_readable = all(self._readable.get(each, True) for each in earlier)
            return not (known_readable and all(load_each(self._call, unknown, self.is_readable)))


def draft_facts(recipients: Sequence[str], subject: str, *, attachments: bool, source: Mail | None) -> Facts:
    """Sender, labels, age and kind are those of the message that it answers or forwards."""
    facts = source.facts if source else Facts()
    return replace(facts, recipients=tuple(recipients), subject=subject, attachments=attachments)


def load(call: Call, message_id: str) -> Mail:
    """Load a message without checking the rules. The caller must check them before showing any of it."""
    found = call.lanes.message("read", message_id, "raw")
    with _parse_lock:
        message = parse(urlsafe_b64decode(found.pop("raw", "") + "=="))
    label_ids = tuple(found.get("labelIds") or ())
    received = datetime.fromtimestamp(int(found.get("internalDate", 0)) // 1000, UTC)
    routed = route(message, label_ids, address_registry(call)) if is_shared(call) else ()
    address = own_address(routed, call.policy.identities)
    facts = _facts(call, message, label_ids, received, routed)
    return Mail(found["id"], found["threadId"], label_ids, received, message, routed, address, facts)


def load_each(call: Call, message_ids: Sequence[str], transform: Callable[[Mail], T]) -> Iterator[T]:
    """Load lazily, in order and a few at a time, without checking the rules. Skips deleted messages."""

    def load_one(message_id: str) -> list[T]:
        try:
            return [transform(load(call, message_id))]
        except NotFound:
            return []

    for start in range(0, len(message_ids), _CONCURRENT_FETCHES):
        with ThreadPoolExecutor(_CONCURRENT_FETCHES) as pool:
            batch = list(pool.map(load_one, message_ids[start : start + _CONCURRENT_FETCHES]))
        yield from (result for results in batch for result in results)


def thread_ids(call: Call, thread_id: str) -> list[str]:
    """Oldest first, including blocked messages."""
    return [message["id"] for message in call.lanes.thread(thread_id)]


def headers_of(message: Mapping[str, Any]) -> Message:
    """The headers of a message as Gmail's API has parsed it."""
    headers = message.get("payload", {}).get("headers", ())
    return Message(tuple((header["name"].lower(), header.get("value", "")) for header in headers))


def varies_by_message(call: Call, action: Action) -> bool:
    """Whether the ruling can differ from one message to the next."""
    return is_shared(call) or call.permissions.depends_on_mail(action)


def is_shared(call: Call) -> bool:
    return bool(call.policy.identities or call.policy.triage or call.mailbox_config.others)


def address_registry(call: Call) -> AddressRegistry:
    """Includes the site's addresses even if Gmail does not list them, or their mail would go to triage."""
    addresses = (call.account, *send_as.verified(call), *call.mailbox_config.others, *call.policy.identities)
    return AddressRegistry(call.account, addresses, call.mailbox_config.catch_all)


def label_names(call: Call, label_ids: Sequence[str]) -> tuple[str, ...]:
    """A system label's name is its id, so most calls need no request to Gmail."""
    key = (call.mailbox, "labels")
    names = call.context.gmail_settings.get(key) or {}
    if any(each.startswith("Label_") and each not in names for each in label_ids):
        names = {label["id"]: label["name"] for label in call.lanes.labels()}
        call.context.gmail_settings.put(key, names)
    return tuple(names.get(each, each) for each in label_ids)


def _facts(
    call: Call, message: Message, label_ids: Sequence[str], received: datetime, routed: Sequence[str]
) -> Facts:
    """The costly facts are computed only if a rule uses them."""
    policy, others, parsed = call.policy, call.mailbox_config.others, not message.unreadable
    recipients = (*routed[-1:], *(each.address for each in (*message.to, *message.cc, *message.bcc)))
    return Facts(
        senders=tuple(each.address for each in message.addresses("from")) or None,
        dmarc_pass=verdicts(message).dmarc == "pass",
        recipients=recipients if parsed else None,
        labels=label_names(call, label_ids) if any(rule.labels for rule in policy.rules) else (),
        subject=message.subject if parsed and len(message.get_all("subject")) < 2 else None,
        age=datetime.fromtimestamp(call.ledger.clock(), UTC) - received,
        attachments=bool(message.attachments) if parsed else None,
        account_security=is_account_security(message) if any(rule.kind for rule in policy.rules) else None,
        whose=ownership(routed, policy.identities, others, triage=policy.triage)
        if is_shared(call)
        else "own",
    )
