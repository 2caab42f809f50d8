"""Rules that are valid, but probably match less mail than their author meant."""

import re
from collections.abc import Iterator

from sendless.errors import BadInput
from sendless.host.policy.model import Rule
from sendless.host.policy.text_match import has_wildcard
from sendless.site.model import Agent
from sendless.site.values import quoted

_REGULAR_EXPRESSION = re.compile(r"^\^|\w\$$|\w\|\w|\.[*+]|\\[bdsw]|\(\?i\)")


def rule_warnings(name: str, agent: Agent) -> Iterator[BadInput]:
    allowed = {action for rule in agent.rules if rule.effect == "allow" for action in rule.actions}
    for number, rule in enumerate(agent.rules, start=1):
        for key, entries in (("subjects", rule.subjects), ("labels", rule.labels)):
            for entry in entries or ():
                if problem := _problem(rule, entry, only_restricts=allowed.issuperset(rule.actions)):
                    yield BadInput(f"agents.{name}.rules[{number}].{key}", *problem)


def _problem(rule: Rule, entry: str, only_restricts: bool) -> tuple[str, str] | None:
    if _REGULAR_EXPRESSION.search(entry):
        cause = f"{quoted(entry)} looks like a regular expression, and is not read as one."
        return cause, "Unless the mail has those very characters, write each phrase as an entry of its own."
    if has_wildcard(entry) and (rule.effect == "allow" or (rule.effect == "ask" and not only_restricts)):
        cause = f"A wildcard permits nothing, so {quoted(entry)} permits only mail that has the star itself."
        return cause, "Leave the star out, or for a real one write '\\*' in single quotes."
    return None
