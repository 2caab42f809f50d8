"""Whether an agent works, and pausing it. Only what was checked is called healthy."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from starlette.responses import Response

from sendless.host.page.config import AgentConfig
from sendless.host.page.context import OwnerVisit
from sendless.host.page.rendering import go_to, screen

_TELL = "Tell your operator."
_PARTS = {
    "gate": "Its access to mail",
    "openclaw": "The agent itself",
    "egress": "Its line to model and chat",
}
_LANES = {
    "read": "Reading",
    "draft": "Drafting",
    "organize": "Organizing",
    "send": "Sending what you approve",
}
_LANE_STATES = {
    "ok": ("good", "Gmail accepts it."),
    "waiting": ("warn", "Google's consent has not been given yet. Your operator starts that."),
    "expired": ("bad", "Google's consent has ended, as it does when the password changes. " + _TELL),
    "rate_limited": ("warn", "Gmail is turning calls away for the moment. That passes by itself."),
    "down": ("bad", f"The part that talks to Gmail is not running. {_TELL}"),
}
_SELF_CHECKS = {  # the worst first
    "fail": ("bad", f"The last one found a problem on this host. {_TELL}"),
    "stopped": ("bad", f"They are not running. {_TELL}"),
    "incomplete": ("warn", f"The last one could not check everything. {_TELL}"),
    "pass": ("good", "The last one found nothing wrong."),
    "waiting": ("", "None has run lately. One is due shortly."),
}


class Check(NamedTuple):
    title: str
    tone: str
    text: str
    time: str | None = None


def show(visit: OwnerVisit) -> Response:
    agent = visit.agent()
    found, is_paused = visit.ask_root("health", agent), agent in visit.paused
    checks = list(_checks(agent, found, is_paused))
    passkeys = visit.context.store.passkeys(visit.owner)
    return screen(visit, "health", agent=agent, found=found, checks=checks, passkeys=passkeys)


def ask_to_pause(visit: OwnerVisit) -> Response:
    agent = visit.agent()
    return (
        go_to(f"/agents/{agent.name}/health")
        if agent in visit.paused
        else screen(visit, "pause", agent=agent)
    )


def pause(visit: OwnerVisit) -> Response:
    visit.ask_root("pause", agent := visit.agent())
    return go_to(f"/agents/{agent.name}/health")


def _checks(agent: AgentConfig, found: Mapping[str, Any], is_paused: bool) -> Iterator[Check]:
    stopped = ("", "Stopped by the pause.") if is_paused else ("bad", f"Not running. {_TELL}")
    for part, is_active in found["units"].items():
        yield Check(_PARTS[part], *(("good", "Running.") if is_active else stopped))
    for lane, code in found["lanes"].items():
        mailbox, _, kind = lane.partition("-")
        title = _LANES[kind] + f" in {agent.accounts[mailbox]}" * (len(agent.accounts) > 1)
        yield Check(title, *_LANE_STATES.get(code, ("bad", f"Gmail did not answer as it should. {_TELL}")))
    worst = min(found["self_checks"], key=lambda check: list(_SELF_CHECKS).index(check["health"]))
    yield Check("The host's safety checks", *_SELF_CHECKS[worst["health"]], worst["time"])
