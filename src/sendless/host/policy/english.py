"""Rules and hours in plain English, for the agent and for the owner."""

from collections.abc import Iterator, Sequence

from sendless.host.policy.decide import STRICTNESS
from sendless.host.policy.model import TRIAGE_LABEL, Action, Effect, Hours, Policy, Rule
from sendless.host.policy.text_match import has_wildcard
from sendless.host.policy.values import AGE_UNITS, DAY_NAMES, DAYS

_BLOCKS_ARE_INTENDED = (
    'Anything else is blocked. "Action not allowed" is what the owner intends: '
    "do not retry or work around it, and tell your user."
)
_ACCOUNT_SECURITY = "about account security (a one-time code, a password reset or a sign-in link)"
ACCOUNT_SECURITY_RULE = f"Mail {_ACCOUNT_SECURITY} is blocked, unless a rule permits that kind by name."
_OPENINGS = {"allow": "You may", "ask": "You need a person's approval to", "deny": "You may never"}


def describe_policy(policy: Policy, actions: Sequence[Action]) -> list[str]:
    """What an agent should know before it tries these actions."""
    rules = sorted(policy.rules, key=lambda rule: STRICTNESS[rule.effect])
    lines = [
        describe_rule(rule, named) for rule in rules if (named := [a for a in rule.actions if a in actions])
    ]
    lines.append(ACCOUNT_SECURITY_RULE)
    if policy.identities:
        lines.append(f"You see only the mail of {joined(policy.identities, 'and')}.")
    if policy.triage:
        lines.append(
            'Of mail marked "triage", which belongs to nobody, you see only what search shows. '
            f"The one change that you can make to it is to add the label {TRIAGE_LABEL}."
        )
    if policy.hours:
        lines.append(f"You may work {describe_hours(policy.hours)}.")
    return [*lines, _BLOCKS_ARE_INTENDED]


def describe_rule(rule: Rule, actions: Sequence[Action]) -> str:
    return f"{_OPENINGS[rule.effect]} {describe_scope(rule, actions)}."


def describe_scope(rule: Rule, actions: Sequence[Action]) -> str:
    """What the rule covers, such as "read and draft mail if it has no attachment"."""
    conditions = list(_conditions(rule, actions))
    where = f" in the mailbox {joined(rule.mailboxes)}" if rule.mailboxes else ""
    which = f" if {' and '.join(conditions)}" if conditions else ""
    verbs = joined(actions, "or" if rule.effect == "deny" else "and")
    return f"{verbs} mail{where}{which}"


def describe_hours(hours: Hours) -> str:
    names = [name for day, name in zip(DAYS, DAY_NAMES, strict=True) if day in hours.days]
    days = "every day" if len(names) == len(DAYS) else f"on {joined(names, 'and')}"
    overnight = " the next day" if hours.end <= hours.start else ""
    return f"{days} from {hours.start:%H:%M} to {hours.end:%H:%M}{overnight} ({hours.timezone})"


def _conditions(rule: Rule, actions: Sequence[Action]) -> Iterator[str]:
    it = "the mail answered or forwarded" if {"draft", "send"}.issuperset(actions) else "it"
    if rule.kind:
        yield f"{it} is {_ACCOUNT_SECURITY}"
    if rule.senders:
        unless = " (unless Gmail could not authenticate that sender)" * rule.needs_authenticated_sender
        yield f"{it} is from {_describe_patterns(rule.senders)}{unless}"
    if rule.dmarc_pass is not None:
        yield f"{it} {'passed' if rule.dmarc_pass else 'did not pass'} Gmail's DMARC check"
    if rule.labels:
        yield f"{it} has the label {_quoted(rule.labels, rule.effect)}"
    if rule.older_than:
        yield f"{it} is older than {_age(rule.older_than)}"
    if rule.newer_than:
        yield f"{it} is newer than {_age(rule.newer_than)}"
    if rule.recipients:
        yield f"it is addressed to {_describe_patterns(rule.recipients)}"
    if rule.subjects:
        yield f"its subject contains {_quoted(rule.subjects, rule.effect)}"
    if rule.attachments is not None:
        yield f"it has {'an' if rule.attachments else 'no'} attachment"


def _describe_patterns(patterns: Sequence[str]) -> str:
    return joined([each if "@" in each else f"anyone at {each}" for each in patterns])


def _quoted(entries: Sequence[str], effect: Effect) -> str:
    return joined([_quoted_entry(entry, effect) for entry in entries])


def _quoted_entry(entry: str, effect: Effect) -> str:
    if effect != "allow" and has_wildcard(entry):
        return f'"{entry}" (where * is any text)'
    return '"{}"'.format(entry.replace("\\*", "*"))


def _age(age: str) -> str:
    return f"{age[:-1]} {AGE_UNITS[age[-1]][0]}{'s' * (age[:-1] != '1')}"


def joined(words: Sequence[str], last: str = "or") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
