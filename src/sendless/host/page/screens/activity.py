"""What an agent did on one day, from its log. Senders and subjects come from Gmail, a screen at a time."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple
from urllib.parse import quote
from zoneinfo import ZoneInfo

from starlette.responses import Response

from sendless.host.common import rpc
from sendless.host.common.timestamps import timestamp
from sendless.host.page import wording
from sendless.host.page.config import AgentConfig
from sendless.host.page.context import OwnerVisit
from sendless.host.page.mail import TIMEOUT_SECONDS
from sendless.host.page.rendering import screen

PAGE_SIZE = 20
_DRAFTING = ["create_draft", "update_draft"]


class Filter(NamedTuple):
    title: str
    tools: list[str] | None
    outcomes: list[str] | None

    def counts(self, group: Mapping[str, Any]) -> bool:
        """A send's outcome is listed with its decision, and not counted as another."""
        tool, is_outcome = (
            wording.tool_of(group),
            group["ids"]["state"] in ("sent", "not_sent", "held", "altered"),
        )
        return (
            tool in (self.tools or [tool])
            and group["outcome"] in (self.outcomes or ["done"])
            and not is_outcome
        )


FILTERS = {
    "read": Filter("Read", ["read", "read_thread", "read_attachment", "get_attachment"], ["done"]),
    "drafted": Filter("Drafted", _DRAFTING, ["done"]),
    "decided": Filter("Decided", [wording.REVIEW], None),
    "refused": Filter("Refused", None, ["refused"]),
}


@dataclass(frozen=True)
class Row:
    agent: AgentConfig
    entry: Mapping[str, Any]

    @property
    def line(self) -> wording.Line:
        return wording.describe(self.entry, self.agent.policy)

    @property
    def message_id(self) -> str | None:
        """A conversation has the id of its first message."""
        entry, ids = self.entry, self.entry["ids"]
        # A call that did not go through may have named any id, and a shared mailbox has other people's mail.
        unchecked = entry["outcome"] not in ("done", "asked") and entry["mailbox"] in self.agent.shared
        if unchecked or entry["tool"] == "search":
            return None
        found = ids.get("message_id") or next(iter(ids.get("message_ids", ())), None) or ids.get("thread_id")
        return found and str(found)

    @property
    def hides_subject(self) -> bool:
        """It may hold the very code that the rule protects."""
        return bool(self.entry["rule"] == "account-security")

    @property
    def is_draft(self) -> bool:
        return wording.tool_of(self.entry) in _DRAFTING and self.entry["outcome"] == "done"

    @property
    def request_path(self) -> str | None:
        ids = self.entry["ids"]
        request_id = ids.get("escalation_id") or (self.entry["outcome"] == "asked" and ids.get("approval_id"))
        return f"/agents/{self.agent.name}/requests/{quote(str(request_id), safe='')}" if request_id else None

    def gmail_url(self, *, still_there: bool) -> str:
        """A draft gets another message id with each edit, and when it is sent. Its conversation stays."""
        ids, account = self.entry["ids"], self.agent.accounts.get(self.entry["mailbox"], "")
        view, name = ("drafts?compose=", "message_id") if still_there else ("all/", "thread_id")
        place = view + quote(str(ids[name]), safe="") if name in ids else "drafts"
        return f"https://mail.google.com/mail/?authuser={quote(account, safe='')}#{place}"


def show(visit: OwnerVisit) -> Response:
    agent = visit.agent()
    zone = ZoneInfo(agent.timezone)
    day = today = datetime.fromtimestamp(visit.context.store.clock(), zone).date()
    with suppress(ValueError):
        day = max(date(2000, 1, 1), min(today, date.fromisoformat(visit.query.get("day", ""))))
    only = visit.query.get("only") if visit.query.get("only") in FILTERS else None
    _, tools, outcomes = FILTERS.get(only or "", (None, None, None))
    start, end = (timestamp(datetime.combine(day + timedelta(n), time(), zone).timestamp()) for n in (0, 1))
    query = {"start": start, "end": end, "limit": PAGE_SIZE, "before": visit.number("before")}
    found = rpc.call(
        agent.activity_socket, "period", query | {"tools": tools, "outcomes": outcomes}, TIMEOUT_SECONDS
    )
    rows = [Row(agent, entry) for entry in found["entries"]]
    headings = visit.context.headings.get(
        agent, ((x.entry["mailbox"], x.message_id) for x in rows if x.message_id)
    )
    totals = {
        name: (each.title, sum(group["count"] for group in found["counts"] if each.counts(group)))
        for name, each in FILTERS.items()
    }
    values = {"agent": agent, "day": day, "today": today, "only": only, "found": found, "totals": totals}
    return screen(
        visit, "activity", 200, **values, rows=rows, headings=headings, is_first=not query["before"]
    )
