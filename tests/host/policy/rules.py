"""Rules, as a site would write them."""

from tests.host.gate.running import EVERYTHING

NOT_ALLOWED = "Error: Action not allowed"
ALLOW_ALL = EVERYTHING[0]


def rule(effect, *actions, **conditions):
    return {"effect": effect, "actions": list(actions), **conditions}
