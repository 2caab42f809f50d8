"""Which tools an agent is offered. The controller writes the same list into OpenClaw's policy.

Every module in this folder is imported, and so declares its tools. The controller imports them too, so none
may import the MCP SDK, the HTTP server or the HTML parsers.
"""

import os
import pkgutil
from collections.abc import Collection
from importlib import import_module

from sendless.host.common.operations import LaneKind
from sendless.host.gate.tools.declaration import FAMILIES, Tool
from sendless.host.policy.model import Action, Policy

for _module in pkgutil.iter_modules([os.path.dirname(__file__)], f"{__package__}."):
    import_module(_module.name)


def all_tools() -> dict[str, Tool]:
    families = sorted(FAMILIES, key=lambda family: family.position)
    return {tool.name: tool for family in families for tool in family.tools}


def offered(policy: Policy, lanes: Collection[LaneKind]) -> tuple[str, ...]:
    """The names of the tools that the rules allow and that the agent's lanes can serve."""
    served = [tool for tool in all_tools().values() if _lanes_needed(tool.lane, policy) <= set(lanes)]
    actions = {tool.action for tool in served if tool.action}
    return tuple(
        tool.name
        for tool in served
        if (tool.action is None or policy.allows(tool.action)) and tool.offered_if(policy, actions)
    )


def denying_rule(action: Action | None, policy: Policy) -> str:
    """The rule that keeps an action's tools from being offered, as the log names it."""
    for number, rule in enumerate(policy.rules, start=1):
        if rule.effect == "deny" and action in rule.actions and not (rule.depends_on_mail or rule.mailboxes):
            return rule.log_name(number)
    return "default"


def _lanes_needed(lane: LaneKind, policy: Policy) -> set[LaneKind]:
    if lane == "organize":  # checks a change through the read lane, which is all that a proposal needs
        return {"read"} if policy.organize == "propose" else {"read", "organize"}
    return {"draft", "send"} if lane == "send" else {lane}
