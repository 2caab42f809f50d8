"""Which tools an agent is offered. The controller writes the same list into OpenClaw's policy."""

from collections.abc import Collection

from sendless.host.common.operations import LaneKind
from sendless.host.policy.model import Action, Policy

# A tool with no action is one that no rule decides.
TOOLS: dict[str, tuple[Action | None, LaneKind]] = {
    "search": ("search", "read"),
    "list_labels": ("search", "read"),
    "list_mailboxes": ("search", "read"),
    "list_identities": (None, "read"),
    "list_filters": (None, "read"),
    "read": ("read", "read"),
    "read_thread": ("read", "read"),
    "get_attachment": ("read", "read"),
    "create_draft": ("draft", "draft"),
    "update_draft": ("draft", "draft"),
    "list_drafts": ("draft", "draft"),
    "label": ("label", "organize"),
    "create_label": ("label", "organize"),
    "archive": ("archive", "organize"),
    "mark_read": ("mark", "organize"),
    "mark_unread": ("mark", "organize"),
    "trash": ("trash", "organize"),
    "restore": ("restore", "organize"),
    "request_send": ("send", "send"),
    "redeem_approval": (None, "read"),
    "escalate": (None, "read"),
}

# These change nothing, so their entry in the log need not be written first.
ONLY_LOOK = frozenset(
    {"search", "list_labels", "list_mailboxes", "list_identities", "list_filters", "read", "read_thread"}
)


def lanes_needed(name: str, policy: Policy) -> set[LaneKind]:
    """Organizing looks before and after through the read lane, and a proposal needs nothing else."""
    _, lane = TOOLS[name]
    if lane == "send":
        return {"draft", "send"}
    if lane != "organize":
        return {lane}
    return {"read"} if policy.organize == "propose" else {"read", "organize"}


def offered(policy: Policy, lanes: Collection[LaneKind]) -> tuple[str, ...]:
    """The tools that the rules allow and that a lane of one of the agent's mailboxes can serve."""
    served = {name: action for name, (action, _) in TOOLS.items() if lanes_needed(name, policy) <= set(lanes)}
    asked = {action for rule in policy.rules if rule.effect == "ask" for action in rule.actions}
    asks = any(policy.allows(action) for action in asked.intersection(served.values()))
    return tuple(
        name
        for name, action in served.items()
        if (asks if name == "redeem_approval" else _wanted(name, action, policy))
    )


def withheld_by(name: str, policy: Policy) -> str:
    """For the log: the rule that keeps a tool from being offered."""
    action, _ = TOOLS.get(name, (None, None))
    for number, rule in enumerate(policy.rules, start=1):
        if rule.effect == "deny" and action in rule.actions and not (rule.depends_on_mail or rule.mailboxes):
            return rule.known_as(number)
    return "default"


def _wanted(name: str, action: Action | None, policy: Policy) -> bool:
    if action:
        return policy.allows(action)
    if name in ("list_identities", "list_filters"):
        return bool(policy.identities or policy.triage) and policy.allows("search")
    return policy.allows("search") or policy.allows("read")
