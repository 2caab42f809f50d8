import pytest

from sendless.site.rule_warnings import rule_warnings
from tests.site.sample import site


@pytest.mark.parametrize(
    ("effect", "action", "condition", "words"),
    [
        ("allow", "read", 'subjects = ["invoice*"]', "A wildcard permits nothing"),
        ("allow", "read", 'labels = ["Clients/*"]', "A wildcard permits nothing"),
        ("ask", "send", 'subjects = ["invoice*"]', "A wildcard permits nothing"),
        ("deny", "read", 'subjects = ["salary.*"]', "regular expression"),
        ("deny", "read", 'subjects = ["salary|bonus"]', "regular expression"),
        ("ask", "read", 'subjects = ["^salary"]', "regular expression"),
        ("ask", "read", 'subjects = ["salary*"]', None),
        ("deny", "read", 'subjects = ["salary*", "News | Acme", "$5 off?"]', None),
        ("allow", "read", r"subjects = ['5\* hotel']", None),
    ],
)
def test_a_rule_that_matches_less_than_it_seems_to_gets_a_warning(effect, action, condition, words):
    rule = f'[[agents.assistant.rules]]\neffect = "{effect}"\nactions = ["{action}"]\n{condition}\n'
    warnings = rule_warnings("assistant", site("[hosts.", f"{rule}[hosts.").agents["assistant"])
    expected = [(f"agents.assistant.rules[2].{condition.split()[0]}", True)] if words else []
    assert [(each.place, words in each.cause) for each in warnings] == expected
