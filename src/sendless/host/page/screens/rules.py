"""What an agent may do, in sentences."""

from collections.abc import Iterator

from starlette.responses import Response

from sendless.host.page import wording
from sendless.host.page.config import AgentConfig
from sendless.host.page.context import OwnerVisit
from sendless.host.page.rendering import screen
from sendless.host.policy.english import describe_hours


def show(visit: OwnerVisit) -> Response:
    agent = visit.agent()
    rules = [
        (rule.effect, wording.describe_rule(rule), wording.rule_title(rule, number))
        for number, rule in enumerate(agent.policy.rules, start=1)
    ]
    return screen(visit, "rules", agent=agent, rules=rules, always=list(_always(agent)))


def _always(agent: AgentConfig) -> Iterator[str]:
    policy = agent.policy
    how = (
        "you approve it with your passkey"
        if agent.can_send and policy.allows("send")
        else "you send it from Gmail"
    )
    yield f"It cannot send. A draft leaves only when {how}."
    yield "Whatever no rule allows is blocked, and the strictest rule wins."
    unless = ", except where a rule above names that kind" * any(
        x.kind and x.effect != "deny" for x in policy.rules
    )
    yield f"Mail that looks like a one-time code, a password reset or a sign-in link is kept from it{unless}."
    if policy.hours:
        yield f"It works only {describe_hours(policy.hours)}."
    if policy.identities:
        yield f"It sees only the mail of {', '.join(policy.identities)}."
    if policy.triage:
        yield "Of mail that belongs to nobody, it sees what a search shows, and can only label it."
    if policy.labels:
        yield f"It can use only these labels: {', '.join(policy.labels)}."
    if policy.organize == "propose":
        yield "It only proposes to label, archive or trash. It changes nothing."
    yield "It sees the links in your mail." if policy.keep_links else "Links are removed from what it reads."
    if agent.is_closed:
        yield "Its network is closed. It reaches only its model, its chats and the sites that are set up."
    else:
        yield "Its network is open, so it could pass what it reads to any site."
