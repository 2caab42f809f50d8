"""Whether an agent works, and pausing it. Only what was checked is called healthy."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from starlette.responses import Response

from sendless.host.common import rpc
from sendless.host.common.wire import LaneError
from sendless.host.page import wording
from sendless.host.page.config import AgentConfig
from sendless.host.page.context import OwnerVisit
from sendless.host.page.rendering import go_to, screen

GATE_TIMEOUT_SECONDS = 5

_TELL = "Tell your operator."
_STOPPED = ("", "Stopped by the pause.")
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
    "ok": ("good", "Gmail answered just now."),
    "checking": ("", "Asking Gmail now."),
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
_ROUTINES = {
    "ok": ("good", "Its last run went well."),
    "running": ("", "It is running now."),
    "waiting": ("", "It has not run yet."),
    "skipped": ("", "Its last time was outside the agent's hours, so it was left out."),
}


class Check(NamedTuple):
    title: str
    tone: str
    text: str
    time: str | None = None  # of its last run
    next_time: str | None = None


def show(visit: OwnerVisit) -> Response:
    agent = visit.agent()
    found, is_paused = visit.ask_root("health", agent), agent in visit.paused
    checks = [*_checks(agent, found, is_paused), *([] if is_paused else _held_changes(visit, agent))]
    routines = [_routine(state, is_paused) for state in found["routines"]]
    is_checking, passkeys = "checking" in found["lanes"].values(), visit.context.store.passkeys(visit.owner)
    values = {"agent": agent, "found": found, "checks": checks, "routines": routines, "passkeys": passkeys}
    response = screen(visit, "health", 200, **values, is_checking=is_checking)
    if is_checking:
        response.headers["refresh"] = "2"
    return response


def failed_routines(visit: OwnerVisit) -> Iterator[tuple[AgentConfig, str]]:
    """For the first screen, which must not depend on this."""
    for agent in (each for each in visit.agents if each.has_routines and each not in visit.paused):
        with suppress(LaneError):
            yield from ((agent, x["name"]) for x in visit.ask_root("routines", agent) if x["problem"])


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
    stopped = _STOPPED if is_paused else ("bad", f"Not running. {_TELL}")
    for part, is_active in found["units"].items():
        yield Check(_PARTS[part], *(("good", "Running.") if is_active else stopped))
    for lane, code in found["lanes"].items():
        mailbox, _, kind = lane.partition("-")
        title = _LANES[kind] + f" in {agent.accounts[mailbox]}" * (len(agent.accounts) > 1)
        yield Check(title, *_LANE_STATES.get(code, ("bad", f"Gmail did not answer as it should. {_TELL}")))
    worst = min(found["self_checks"], key=lambda check: list(_SELF_CHECKS).index(check["health"]))
    yield Check("The host's safety checks", *_SELF_CHECKS[worst["health"]], worst["time"])


def _held_changes(visit: OwnerVisit, agent: AgentConfig) -> list[Check]:
    try:
        held = rpc.call(agent.review_socket, "held", {"owner": visit.owner}, GATE_TIMEOUT_SECONDS)
    except LaneError:
        return [Check("Its requests", "bad", f"They cannot be fetched. {_TELL}")]
    text = f"Gmail did not confirm {wording.count(held, 'change')}. Your operator can look, and settle that."
    return [Check("Changes on hold", "warn", text)] if held else []


def _routine(state: Mapping[str, Any], is_paused: bool) -> Check:
    if is_paused:
        tone, text = _STOPPED
    elif state["problem"]:
        tone, text = "bad", f"{state['problem']} If this goes on, tell your operator."
    else:
        tone, text = _ROUTINES[state["health"]]
    return Check(f"{state['name']}, {state['when']}", tone, text, state["last_run"], state["next_run"])
