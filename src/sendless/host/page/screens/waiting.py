"""The first screen: all that waits for the owner, across their agents."""

from collections import Counter
from dataclasses import dataclass

from starlette.responses import Response

from sendless.host.common.wire import Code, LaneError
from sendless.host.page import wording
from sendless.host.page.config import AgentConfig
from sendless.host.page.context import OwnerVisit
from sendless.host.page.rendering import go_to, screen
from sendless.host.page.screens import health, requests
from sendless.host.review.pending import PendingRequest

PAGE_SIZE = 20
SECTIONS = ("held", "send", "call", "escalation")
# An owner can undo each in Gmail, and none shows the agent anything or writes to anyone.
_REVERSIBLE_TOOLS = {"label", "create_label", "archive", "mark_read", "mark_unread", "restore"}
_REVERSIBLE_ACTIONS = {"label", "archive", "mark", "restore"}
_DONE = {"approve": "Allowed", "deny": "Denied", "close": "Marked as seen:"}


@dataclass(frozen=True)
class Row:
    agent: AgentConfig
    item: PendingRequest

    @property
    def section(self) -> str:
        return str(self.item["kind"]) if self.item["state"] == "pending" else "held"

    @property
    def messages(self) -> list[str]:
        return requests.messages_of(self.item)

    @property
    def can_be_selected(self) -> bool:
        """Whether it is safe to decide from its row alone."""
        if self.section == "call":
            action = self.item["detail"]["action"]
            return self.item["tool"] in _REVERSIBLE_TOOLS and action in _REVERSIBLE_ACTIONS
        return self.section == "escalation"


def show(visit: OwnerVisit) -> Response:
    rows, unreachable, paused = [], [], visit.paused
    for agent in (agent for agent in visit.agents if agent not in paused):
        try:
            rows += [Row(agent, item) for item in visit.waiting(agent)]
        except LaneError:
            unreachable.append(agent)
    rows.sort(key=lambda row: (SECTIONS.index(row.section), row.item["created"]))
    last = max(1, -(-len(rows) // PAGE_SIZE))
    page = min(visit.number("page") or 1, last)
    shown = rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    headings = {
        agent.name: visit.context.headings.get(
            agent, ((x.item["mailbox"], x.messages[0]) for x in shown if x.agent is agent and x.messages)
        )
        for agent in visit.agents
    }
    values = {"rows": shown, "total": len(rows), "page": page, "last": last, "unreachable": unreachable}
    return screen(visit, "waiting", 200, **values, headings=headings, failed=[*health.failed_routines(visit)])


def decide_several(visit: OwnerVisit) -> Response:
    verdict, results = visit.form.get("verdict", ""), Counter[str]()
    for name in list(dict.fromkeys(visit.form.getlist("request")))[:PAGE_SIZE]:
        agent_name, _, request_id = name.partition("/")
        agent = visit.agent(agent_name)
        row = Row(agent, visit.request(agent, request_id))
        try:
            if not (row.can_be_selected and verdict in _DONE):
                raise LaneError(Code.REFUSED, "")
            row.item.call_gate("decide", verdict=verdict)
            results["done"] += 1
        except LaneError as error:
            if error.code is not Code.REFUSED:
                raise
            results["left"] += 1
    done = f"{_DONE[verdict]} {wording.count(results['done'], 'request')}. " if results["done"] else ""
    left = f"{results['left']} had been decided already, or must be opened first." if results["left"] else ""
    visit.flash(
        "good" if done and not left else "warn", done + left or "Nothing was ticked, so nothing was done."
    )
    return go_to("/")
