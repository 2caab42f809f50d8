"""Finds the rule that decides an action.

A condition is true, false or unknown (None). Unknown is enough for a rule to restrict and never for one to
allow, so a sender gains nothing from malformed mail.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from sendless.host.mail.addresses import matches
from sendless.host.policy.model import Action, Effect, Rule
from sendless.host.policy.text_match import label_matches, subject_matches
from sendless.host.policy.values import duration

Match = bool | None
Ownership = Literal["own", "triage", "another's"]

STRICTNESS: dict[Effect, int] = {"allow": 0, "ask": 1, "deny": 2}
# What a match by a wildcard counts as. An ask permits as well as restricts, and unknown does only the latter.
WILDCARD_MATCH: dict[Effect, Match] = {"allow": False, "ask": None, "deny": True}


@dataclass(frozen=True)
class Facts:
    """A message, or a draft and the message that it answers. The defaults are those of a new draft."""

    senders: tuple[str, ...] | None = ()  # None if From holds no address
    dmarc_pass: bool = False
    unauthenticated: bool = False  # it came from outside, and Gmail could not tie it to the domain in From
    recipients: tuple[str, ...] | None = ()
    labels: tuple[str, ...] = ()
    subject: str | None = ""
    age: timedelta | None = None  # None without a message
    attachments: Match = False
    account_security: Match = False
    whose: Ownership = "own"


@dataclass(frozen=True)
class Ruling:
    effect: Effect
    rule: str  # as the log names it: "rules[2]", a rule's own name, or one of those below


DEFAULT_DENY = Ruling("deny", "default")
ROUTING_DENY = Ruling("deny", "routing")
ACCOUNT_SECURITY_DENY = Ruling("deny", "account-security")


def decide(rules: Sequence[Rule], action: Action, mailbox: str, facts: Facts) -> Ruling:
    """A draft gets the strictest ruling of any one of its recipients."""
    if facts.whose == "another's" or (facts.whose == "triage" and action not in ("search", "label")):
        return ROUTING_DENY
    cases = [facts]
    if action in ("draft", "send") and facts.recipients:
        cases = [replace(facts, recipients=(recipient,)) for recipient in facts.recipients]
    relevant = list(relevant_rules(rules, action, mailbox))
    return strictest(_decide_case(relevant, action, case) for case in cases)


def denies_account_security(rules: Iterable[Rule], action: Action, facts: Facts) -> bool:
    """The built-in denial. Only an allow or an ask among `rules` that names the kind lifts it.

    The kind is unknown only for mail that cannot be parsed. None of its text can be shown, quoted or
    forwarded, so the agent may learn that it is there, but may not move it out of a person's sight.
    """
    if facts.account_security is False:
        return False
    if facts.account_security is None and action in ("search", "read", "draft", "send"):
        return False
    certain = replace(facts, account_security=True)
    return not any(rule.kind and rule.effect != "deny" and applies(rule, certain) for rule in rules)


def best_case_ruling(rules: Sequence[Rule], action: Action, mailbox: str) -> Ruling:
    """The least strict ruling that any message could get."""
    relevant = list(relevant_rules(rules, action, mailbox))
    unconditional = [ruling for ruling, rule in relevant if not rule.depends_on_mail]
    permitting = [ruling for ruling, _ in relevant if ruling.effect != "deny"]
    least_strict = min(permitting, key=lambda ruling: STRICTNESS[ruling.effect], default=DEFAULT_DENY)
    return strictest([*unconditional, least_strict])


def strictest(rulings: Iterable[Ruling]) -> Ruling:
    return max(rulings, key=lambda ruling: STRICTNESS[ruling.effect])


def relevant_rules(rules: Sequence[Rule], action: Action, mailbox: str) -> Iterator[tuple[Ruling, Rule]]:
    for number, rule in enumerate(rules, start=1):
        if action in rule.actions and mailbox in (rule.mailboxes or (mailbox,)):
            yield Ruling(rule.effect, rule.log_name(number)), rule


def applies(rule: Rule, facts: Facts) -> Match:
    results = set(conditions(rule, facts).values())
    return False if False in results else None if None in results else True


def conditions(rule: Rule, facts: Facts) -> dict[str, Match]:
    """Whether each of the rule's conditions on mail holds, by its key."""
    found: dict[str, Match] = {}
    if rule.senders:
        sender = _any_matches(facts.senders, rule.senders)
        found["senders"] = None if sender and len(facts.senders or ()) > 1 else sender
    if rule.needs_authenticated_sender:
        found["authentication"] = not facts.unauthenticated
    if rule.dmarc_pass is not None:
        found["dmarc_pass"] = facts.age is not None and facts.dmarc_pass == rule.dmarc_pass
    if rule.recipients:
        found["recipients"] = _any_matches(facts.recipients, rule.recipients)
    if rule.labels:
        found["labels"] = _text_matches(label_matches, rule.labels, facts.labels, rule.effect)
    if rule.subjects:
        subject = facts.subject
        found["subjects"] = (
            None if subject is None else _text_matches(subject_matches, rule.subjects, [subject], rule.effect)
        )
    if rule.older_than:
        found["older_than"] = facts.age is not None and facts.age >= duration(rule.older_than)
    if rule.newer_than:
        found["newer_than"] = facts.age is not None and facts.age < duration(rule.newer_than)
    if rule.attachments is not None:
        found["attachments"] = None if facts.attachments is None else facts.attachments == rule.attachments
    if rule.kind:
        found["kind"] = facts.account_security
    return found


def _text_matches(
    match: Callable[..., bool], entries: Sequence[str], texts: Sequence[str], effect: Effect
) -> Match:
    loose = [(entry, text) for entry in entries for text in texts if match(entry, text, loosely=True)]
    if any(match(entry, text) for entry, text in loose):
        return True
    return WILDCARD_MATCH[effect] if loose else False


def _any_matches(addresses: Sequence[str] | None, patterns: Sequence[str]) -> Match:
    if addresses is None:
        return None
    results = {matches(pattern, address) for address in addresses for pattern in patterns}
    return True if True in results else None if None in results else False


def _decide_case(relevant: Sequence[tuple[Ruling, Rule]], action: Action, facts: Facts) -> Ruling:
    """Of several denials, the site's own is named first, and the default last."""
    rulings = [(ruling, applies(rule, facts)) for ruling, rule in relevant]
    possible = [ruling for ruling, match in rulings if match or (match is None and ruling.effect != "allow")]
    if denies_account_security((rule for _, rule in relevant), action, facts):
        possible.append(ACCOUNT_SECURITY_DENY)
    permitted = any(match and ruling.effect != "deny" for ruling, match in rulings)
    return strictest(possible if permitted else [*possible, DEFAULT_DENY])
