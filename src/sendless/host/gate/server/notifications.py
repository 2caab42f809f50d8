"""Tells each channel about approvals, escalations, held writes and what the egress service refused.

This runs outside any tool call and never writes to Gmail, so retrying a notice cannot repeat a write.
"""

import logging
import time
from collections.abc import Iterator

from sendless.host.common import rpc
from sendless.host.common.notices import Notice
from sendless.host.common.refusal import Refusal
from sendless.host.common.wire import LaneError
from sendless.host.gate import egress_refusals
from sendless.host.gate.config import GateConfig
from sendless.host.gate.store.approvals import ApprovalQueue, requests_in
from sendless.host.gate.store.ledger import Ledger

POLL_SECONDS, RETRY_SECONDS, MAX_TRIES = 3, 60, 5
# Every write is held while it is in progress. It is reported only after this many seconds.
GRACE_AFTER_RESPONSE, GRACE_WITHOUT_RESPONSE = 10, 300

_EVENTS = {"pending": "approval", "altered": "altered_send"}  # by the state of a request

log = logging.getLogger(__name__)


def deliver_forever(config: GateConfig, ledger: Ledger) -> None:
    while True:
        try:
            # A notice that fails has its own time to be tried again, so it holds up no other.
            problems, pause = deliver(config, ledger), POLL_SECONDS
        except (Refusal, OSError) as error:
            problems, pause = [str(error)], RETRY_SECONDS
        for problem in problems:
            log.warning("could not notify: %s", problem)
        time.sleep(pause)


def deliver(config: GateConfig, ledger: Ledger) -> list[str]:
    """Send the notices that are due, and return what went wrong. Each channel has its own record of tries."""
    channels = {" chat": config.review.chat_socket, "": config.review.notify_socket}  # by a record's suffix
    others = [*held_attempts(ledger), *_from_egress(config, ledger.clock())]
    with requests_in(config.state, ledger.clock) as requests:
        current = {
            f"{notice.event} {notice.id}{suffix}": (socket, notice)
            for notice in (*_from_queue(requests), *others)
            for suffix, socket in channels.items()
            if socket
        }
        known, now = requests.notices(), requests.now
        for name in known.keys() - current.keys():
            requests.delete_notice(name)
    problems = []
    for name, (socket, notice) in current.items():
        tries, due = known.get(name, (0, now))
        if due is None or due > now:
            continue
        try:
            rpc.call(socket, notice.event, notice.fields)
            due = None
        except LaneError as error:
            problems.append(f"{name}: {error}")
            due = now + RETRY_SECONDS * 2**tries if tries + 1 < MAX_TRIES else None
        with requests_in(config.state, ledger.clock) as requests:
            requests.save_notice(name, tries + 1, due)
    return problems


def _from_queue(requests: ApprovalQueue) -> Iterator[Notice]:
    for request in (*requests.waiting(), *requests.altered()):
        if request.state != "sending" or requests.now - request.changed >= GRACE_WITHOUT_RESPONSE:
            event = "escalation" if request.kind == "escalation" else _EVENTS.get(request.state, "held_send")
            tool = "send" if request.kind == "send" else request.tool
            yield Notice(event, request.id, request.mailbox, tool)


def _from_egress(config: GateConfig, now: float) -> Iterator[Notice]:
    for entry in egress_refusals.first_of_each_hour(config.state, now) if config.egress_user else ():
        yield Notice("egress_refusal", str(entry.seq), "", entry.reason)


def held_attempts(ledger: Ledger) -> Iterator[Notice]:
    for attempt in ledger.held():
        grace = GRACE_AFTER_RESPONSE if attempt.changed > attempt.started else GRACE_WITHOUT_RESPONSE
        if ledger.clock() - attempt.changed >= grace:
            yield Notice("held_attempt", str(attempt.id), attempt.mailbox, attempt.kind)
