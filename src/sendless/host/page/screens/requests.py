"""One request, and the decisions that need no passkey."""

from collections.abc import Iterator

from starlette.responses import Response

from sendless.host.common.wire import Code, LaneError
from sendless.host.page.config import AgentConfig
from sendless.host.page.context import OwnerVisit
from sendless.host.page.mail import Received
from sendless.host.page.rendering import go_to, screen
from sendless.host.page.screens import files
from sendless.host.renderer.client import RendererUnavailable
from sendless.host.review import delivery
from sendless.host.review.pending import PendingRequest, flatten

MAX_MESSAGES = 20  # of a conversation
MAX_NOTE = 1000
ALREADY_DECIDED = "This had been decided already, so nothing more was done."
_DONE = {
    "approve": "Allowed. It happens when the agent next checks.",
    "deny": "Denied. The agent is told so when it next checks.",
    "close": "Marked as seen.",
}
_SAID_ELSEWHERE = (
    "mailbox",
    "idempotency_key",
    "message_id",
    "message_ids",
    "thread_id",
    "messages",
    "digest",
)


def path_of(item: PendingRequest) -> str:
    return f"/agents/{item.agent}/requests/{item['id']}"


def messages_of(item: PendingRequest) -> list[str]:
    """The ids of those that it concerns. The page asks Gmail what they are, and not the gate."""
    detail = item["detail"]
    about, arguments = detail.get("about", {}), detail.get("arguments", {})
    named = [each["message_id"] for each in about.get("messages", ())] or about.get("message_ids")
    return named or [x["message_id"] for x in (detail, about, arguments) if x.get("message_id")][:1]


def show(visit: OwnerVisit) -> Response:
    agent, item = visit.agent(), visit.request()
    shared = {"agent": agent, "item": item, "path": path_of(item)}
    if item["state"] != "pending":
        return screen(visit, "decided", 200, **shared)
    if item["kind"] == "call":
        ids = messages_of(item)
        headings = visit.context.headings.get(agent, ((item["mailbox"], x) for x in ids[:MAX_MESSAGES]))
        messages = {"ids": ids[:MAX_MESSAGES], "more": len(ids[MAX_MESSAGES:]), "headings": headings}
        return screen(visit, "call", 200, **shared, **messages, details=list(dict.fromkeys(_details(item))))
    if item["kind"] == "escalation":
        related, problem = _related(visit, agent, item)
        previews = files.previews(visit, related.raw, related.view) if related else []
        return screen(visit, "escalation", 200, **shared, related=related, problem=problem, previews=previews)
    try:
        draft = visit.context.mail.draft(agent, item)
    except delivery.Stale as stale:
        visit.flash("warn", str(stale))
        return go_to(path_of(item))
    except (LaneError, RendererUnavailable) as error:
        if visit.request()["state"] != "pending":  # Someone else has just sent it.
            return go_to(path_of(item))
        # A draft that cannot be shown cannot be sent. Its source can be read, and it can be denied.
        return screen(visit, "send_refused", 200, **shared, problem=str(error))
    related, problem = _related(visit, agent, item)
    values = {"draft": draft, "view": draft.view, "previews": files.previews(visit, draft.raw, draft.view)}
    return screen(visit, "send", 200, **shared, **values, related=related, problem=problem)


def decide(visit: OwnerVisit) -> Response:
    item, verdict = visit.request(), visit.form.get("verdict", "")
    note = visit.form.get("note", "").strip()[:MAX_NOTE]
    try:
        if verdict not in _DONE or (item["kind"], verdict) == ("send", "approve"):
            raise LaneError(Code.REFUSED, "That is no decision for this request.")
        item.call_gate("decide", verdict=verdict, note=note if verdict == "deny" else "")
    except LaneError as error:
        return refused(visit, error)
    visit.flash("good", _DONE[verdict])
    return go_to("/")


def refused(visit: OwnerVisit, error: LaneError) -> Response:
    """The gate takes one decision for a request. Whoever comes second is shown the first."""
    if error.code is not Code.REFUSED:
        raise error
    item = visit.request()
    visit.flash("warn", error.message if item["state"] == "pending" else ALREADY_DECIDED)
    return go_to(path_of(item))


def _related(visit: OwnerVisit, agent: AgentConfig, item: PendingRequest) -> tuple[Received | None, str]:
    try:
        return visit.context.mail.related(agent, item), ""
    except (LaneError, RendererUnavailable) as error:
        gone = isinstance(error, LaneError) and error.code is Code.NOT_FOUND
        return None, "It has been deleted." if gone else str(error)


def _details(item: PendingRequest) -> Iterator[tuple[str, str]]:
    for part in ("about", "arguments"):
        given = {name: value for name, value in item["detail"][part].items() if name not in _SAID_ELSEWHERE}
        for name, value in flatten(given):
            if value not in (None, [], ""):
                yield name.partition("[")[0].replace("_", " ").capitalize(), str(value)
