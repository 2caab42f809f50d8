"""Call a person to what waits for one.

This runs apart from any tool call and only looks, so a notice that fails can repeat nothing but itself.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sendless.host.common import rpc
from sendless.host.common.wire import LaneError
from sendless.host.gate.config import GateConfig
from sendless.host.gate.store.approvals import Requests, requests_in
from sendless.host.gate.store.ledger import Ledger

TRIES, RETRY_SECONDS = 5, 60
# Everything is held while it is under way. These say when it has stayed so for too long.
AFTER_AN_ANSWER, WITHOUT_AN_ANSWER = 10, 300


class Notice(NamedTuple):
    event: str
    id: str
    mailbox: str
    tool: str


def deliver(config: GateConfig, ledger: Ledger) -> list[str]:
    """Send the notices that are due, and return what went wrong."""
    if (socket := config.review.notify_socket) is None:
        return []
    attempts = list(_held_attempts(ledger))
    with requests_in(config.state, ledger.clock) as requests:
        current = {f"{notice.event} {notice.id}": notice for notice in (*_requests(requests), *attempts)}
        known, now = requests.notices(), requests.now
        for name in known.keys() - current.keys():
            requests.forget_notice(name)
    problems = []
    for name, (event, request_id, mailbox, tool) in current.items():
        tries, due = known.get(name, (0, now))
        if due is None or due > now:
            continue
        try:
            rpc.ask(socket, event, {"id": request_id, "mailbox": mailbox, "tool": tool})
            due = None
        except LaneError as error:
            problems.append(f"{name}: {error}")
            due = now + RETRY_SECONDS * 2**tries if tries + 1 < TRIES else None
        with requests_in(config.state, ledger.clock) as requests:
            requests.note_notice(name, tries + 1, due)
    return problems


def _requests(requests: Requests) -> Iterator[Notice]:
    for request in (*requests.waiting(), *requests.altered()):
        event = {"pending": "approval", "altered": "altered_send"}.get(request.state, "held_send")
        if request.state != "sending" or requests.now - request.changed >= WITHOUT_AN_ANSWER:
            tool = "send" if request.kind == "send" else request.tool
            yield Notice(
                "escalation" if request.kind == "escalation" else event, request.id, request.mailbox, tool
            )


def _held_attempts(ledger: Ledger) -> Iterator[Notice]:
    for attempt in ledger.held():
        grace = AFTER_AN_ANSWER if attempt.changed > attempt.started else WITHOUT_AN_ANSWER
        if ledger.clock() - attempt.changed >= grace:
            yield Notice("held_attempt", str(attempt.id), attempt.mailbox, attempt.kind)
