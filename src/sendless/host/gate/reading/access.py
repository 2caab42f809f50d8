"""Applies the rules to messages, threads and the quotations in them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.label_cache import Metadata
from sendless.host.gate.reading.load import Mail, fetch_outlines, load, outlines
from sendless.host.mail.message import Message
from sendless.host.mail.quotes import without_quotes
from sendless.host.policy.decide import ROUTING_DENY, Facts, Ruling, strictest
from sendless.host.policy.model import TRIAGE_LABEL, Action, Effect
from sendless.host.renderer.visible import visible_text


def readable(call: Call, message_id: str) -> Mail:
    """Load a message, and require permission to read it."""
    mail = load(call, message_id)
    call.permissions.require("read", mail.facts, messages=[mail.about])
    return mail


def visible(call: Call, messages: Sequence[Metadata]) -> Iterator[Mail]:
    """Those of a thread's messages that the agent may read, with or without approval, as outlines.

    The order is kept. The rest are loaded only if the first is not enough.
    """
    for some in filter(None, (messages[:1], messages[1:])):
        found = {mail.id: mail for mail in outlines(call, some[0].thread_id, [each.id for each in some])}
        loaded = (found[each.id] for each in some if each.id in found)
        yield from (mail for mail in loaded if call.permissions.effect("read", mail.facts) != "deny")


def require_change(
    call: Call,
    action: Action,
    messages: Sequence[Metadata],
    add: Collection[str] = (),
    remove: Collection[str] = (),
) -> None:
    """Require permission to change each of these messages of a thread. `add` and `remove` are label names."""
    if not (varies_by_message(call, action) or call.permissions.effect(action) == "ask"):
        return call.permissions.require(action)
    loaded = outlines(call, messages[0].thread_id, [each.id for each in messages])
    by_id = {mail.id: (mail.facts, mail.about) for mail in loaded}
    found = [by_id[each.id] for each in messages if each.id in by_id]
    if any(facts.whose == "triage" for facts, _ in found) and (remove or set(add) != {TRIAGE_LABEL}):
        call.permissions.deny(ROUTING_DENY)
    rulings = [call.permissions.ruling(action, facts) for facts, _ in found]
    ruling = strictest([call.permissions.ruling(action), *rulings])
    return call.permissions.enforce(action, ruling, messages=[about for _, about in found])


def require_forwardable(call: Call, mail: Mail, original: Message) -> None:
    """A forward would copy quotations of blocked mail into a draft, which the agent can then read."""
    if varies_by_message(call, "read"):
        texts = (visible_text(call.renderer, original, keep_links=False).text, original.text or "")
        if QuotationFilter(call).must_drop_quotes(mail, "\n".join(texts)):
            call.permissions.deny(Ruling("deny", "quotation"))


class QuotationFilter:
    """Keeps blocked mail from leaking through quotations later in its thread. Use one for each thread."""

    def __init__(self, call: Call, readable_effects: Sequence[Effect] = ("allow",)) -> None:
        self._call, self._effects = call, readable_effects
        self._readable: dict[str, bool] = {}

    def is_readable(self, mail: Mail) -> bool:
        self._readable[mail.id] = self._call.permissions.effect("read", mail.facts) in self._effects
        return self._readable[mail.id]

    def must_drop_quotes(self, mail: Mail, text: str) -> bool:
        call, thread_id = self._call, mail.metadata.thread_id
        is_reply = any(map(mail.parsed.headers.get, ("in-reply-to", "references")))
        began_thread = (
            mail.id == thread_id and not is_reply
        )  # imported replies can come before their originals
        if began_thread or not varies_by_message(call, "read") or without_quotes(text) == text.rstrip():
            return False
        if not call.gmail.known_thread(thread_id):
            fetch_outlines(call, thread_id)  # which lists the thread too
        earlier = [
            each.id for each in takewhile(lambda each: each.id != mail.id, call.gmail.thread(thread_id))
        ]
        unknown = [each for each in earlier if each not in self._readable]
        known_readable = all(self._readable.get(each, True) for each in earlier)
        return not (known_readable and all(map(self.is_readable, outlines(call, thread_id, unknown))))


def draft_facts(recipients: Sequence[str], subject: str, *, attachments: bool, source: Mail | None) -> Facts:
    """Sender, labels, age and kind are those of the message that it answers or forwards."""
    facts = source.facts if source else Facts()
    return replace(facts, recipients=tuple(recipients), subject=subject, attachments=attachments)


def varies_by_message(call: Call, action: Action) -> bool:
    """Whether the ruling can differ from one message to the next."""
    return call.is_shared or call.permissions.depends_on_mail(action)
