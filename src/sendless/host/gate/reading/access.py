"""Applies the rules to messages and threads."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from sendless.host.gate.calls.call import Call
from sendless.host.gate.calls.label_cache import Metadata
from sendless.host.gate.reading.load import Mail, load, outlines
from sendless.host.policy.decide import ROUTING_DENY, Facts, strictest
from sendless.host.policy.model import TRIAGE_LABEL, Action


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


def draft_facts(recipients: Sequence[str], subject: str, *, attachments: bool, source: Mail | None) -> Facts:
    """Sender, labels, age and kind are those of the message that it answers or forwards."""
    facts = source.facts if source else Facts()
    return replace(facts, recipients=tuple(recipients), subject=subject, attachments=attachments)


def varies_by_message(call: Call, action: Action) -> bool:
    """Whether the ruling can differ from one message to the next."""
    return call.is_shared or call.permissions.depends_on_mail(action)
