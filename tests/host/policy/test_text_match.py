"""A star in `subjects` or `labels` restricts as a wildcard, and permits only as a letter."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from sendless.host.policy.decide import Facts, decide
from sendless.host.policy.english import describe_rule
from sendless.host.policy.model import Policy, Rule
from sendless.host.policy.values import fold_text, is_label_within
from tests.host.policy.rules import rule

ALLOW = Rule(**rule("allow", "read"))
CASES = [  # the key, its entry, the mail's text, and whether that matches as written and with wildcards
    ("subjects", "salary*", "Re: Salary review", False, True),
    ("subjects", "*salary*", "salary", False, True),
    ("subjects", "pay*slip", "Your PAY\u200bslip", False, True),
    ("subjects", "pay*slip", "A slip in pay", False, False),
    ("subjects", "aa*aa", "aaa", False, False),
    ("subjects", "salary*", "Lunch", False, False),
    ("subjects", "5* hotel", "A 5* hotel", True, True),
    ("subjects", r"5\* hotel", "A 5* hotel", True, True),
    ("subjects", r"5\* hotel", "5 nights in a hotel", False, False),
    ("subjects", r"5\**hotel", "A 5* spa hotel", False, True),
    ("subjects", r"C:\*", r"del C:\*", True, True),
    ("subjects", "why?", "whys", False, False),
    ("labels", "Legal*", "Legal hold/2026", False, True),
    ("labels", "Legal*", "Paralegal", False, False),
    ("labels", "Legal/*", "legal/Contracts", False, True),
    ("labels", "Legal/*", "Legal", False, False),
    ("labels", "Legal/", "Legal/Contracts", False, True),
    ("labels", "*/Private", "HR/Private/2026", False, True),
    ("labels", "*/Private", "HR/Privateers", False, False),
    ("labels", r"\*Urgent", "*Urgent", True, True),
    ("labels", r"\*Urgent", "Not urgent", False, False),
]


def effect(rules, key, text):
    facts = Facts(subject=text) if key == "subjects" else Facts(labels=(text,))
    return decide(rules, "read", "team", facts).effect


@pytest.mark.parametrize(("key", "entry", "text", "as_written", "with_wildcards"), CASES)
def test_a_wildcard_restricts_and_never_permits(key, entry, text, as_written, with_wildcards):
    allow, ask, deny = (Rule(**rule(each, "read", **{key: entry})) for each in ("allow", "ask", "deny"))
    assert effect([ALLOW, deny], key, text) == ("deny" if with_wildcards else "allow")
    assert effect([ALLOW, ask], key, text) == ("ask" if with_wildcards else "allow")
    assert effect([ask], key, text) == ("ask" if as_written else "deny")
    assert effect([allow], key, text) == ("allow" if as_written else "deny")


@given(
    st.sampled_from(["subjects", "labels"]), st.text("a*/ ", max_size=4).filter(str.strip), st.text("ab*/ ")
)
def test_an_allow_takes_a_star_as_a_letter_and_a_deny_covers_at_least_that(key, entry, text):
    literal = fold_text(entry) in fold_text(text) if key == "subjects" else is_label_within(text, entry)
    allow, deny = (Rule(**rule(each, "read", **{key: entry})) for each in ("allow", "deny"))
    assert (effect([allow], key, text) == "allow") == literal
    assert effect([ALLOW, deny], key, text) == "deny" or not literal


def test_a_wildcard_in_an_ask_does_not_lift_the_denial_of_codes():
    ask = Rule(**rule("ask", "read", subjects="your*code", kind="account-security"))
    rulings = [
        decide([ALLOW, ask], "read", "team", Facts(subject=subject, account_security=True)).effect
        for subject in ("Your sign-in code", "your*code")
    ]
    assert rulings == ["deny", "ask"]


def test_the_agent_may_not_manage_a_label_that_a_wildcard_restricts():
    rules = [rule("deny", "trash", labels="Legal*")]
    assert Policy(rules=rules, labels=["Paralegal"]).labels == ("Paralegal",)
    with pytest.raises(ValidationError, match="could remove"):
        Policy(rules=rules, labels=["Legal hold"])


@pytest.mark.parametrize(
    ("effect", "entry", "words"),
    [
        ("deny", "pay*", '"pay*" (where * is any text).'),
        ("allow", "pay*", '"pay*".'),
        ("deny", r"5\*", '"5*".'),
    ],
)
def test_the_english_says_when_a_star_is_a_wildcard(effect, entry, words):
    assert describe_rule(Rule(**rule(effect, "read", subjects=entry)), ["read"]).endswith(words)
