"""The gate's second socket, where approvers list requests and decide them. No tool leads here."""

import logging
import pwd
import socket
import threading
import time
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError

from sendless.host.common import rpc
from sendless.host.common.refusal import Refusal
from sendless.host.common.send_packet import Packet
from sendless.host.common.wire import Code, LaneError
from sendless.host.gate import notices
from sendless.host.gate.config import REVIEW_SOCKET
from sendless.host.gate.dispatch import Gate
from sendless.host.gate.store.activity_log import Entry
from sendless.host.gate.store.approvals import Request, Requests, State, requests_in
from sendless.host.policy.model import Model

NOTICE_SECONDS = 3

M = TypeVar("M", bound=Model)

# For each kind of request, where each verdict takes a pending one.
_VERDICTS: dict[str, dict[str, State]] = {
    "call": {"approve": "approved", "deny": "denied"},
    "send": {"approve": "sending", "deny": "denied", "stale": "stale"},
    "escalation": {"close": "seen"},
}

log = logging.getLogger(__name__)


class Named(Model):
    id: str


class Decision(Named):
    verdict: str
    note: str = Field("", max_length=1000)
    packet: Packet | None = None


class Report(Named):
    """The send lane's receipt. No gate can reach that lane, so the approver's program carries it here."""

    key: str
    state: Literal["held", "sent", "altered", "not_sent"]
    reason: str = Field(max_length=1000)
    message_id: str | None = Field(None, max_length=128)
    proved: bool = False


class Desk:
    def __init__(self, gate: Gate) -> None:
        self._gate, self._config, self._clock = gate, gate.config, gate.ledger.clock

    def serve(self, listener: socket.socket) -> None:
        while True:
            arguments = (listener.accept()[0], self._config.review.approvers, self._answer)
            threading.Thread(target=rpc.attend, args=arguments, daemon=True).start()

    def _answer(self, operation: str, arguments: Mapping[str, Any], uid: int) -> object:
        approver = pwd.getpwuid(uid).pw_name
        try:
            if approver not in self._config.review.approvers:
                raise LaneError(Code.DENIED, f"{approver} is not an approver of {self._config.agent}.")
            if operation == "message":
                return self._message(_parsed(Named, arguments).id)
            with requests_in(self._config.state, self._clock) as requests:
                if operation == "list":
                    return [vars(request) for request in requests.waiting()]
                if operation == "decide":
                    return self._decide(requests, _parsed(Decision, arguments), approver).state
                if operation == "report":
                    return self._report(requests, _parsed(Report, arguments)).state
        except Refusal as refusal:
            raise LaneError(Code.REFUSED, str(refusal)) from None
        raise LaneError(Code.UNSUPPORTED, "The gate has no such operation.")

    def _decide(self, requests: Requests, decision: Decision, approver: str) -> Request:
        request = _found(requests, decision.id)
        if request.state != "pending":
            by = f", after {request.approver} decided it" if request.approver else ""
            raise Refusal(f"Request {request.id} is no longer pending: it is {request.state}{by}.")
        if (state := _VERDICTS[request.kind].get(decision.verdict)) is None:
            raise Refusal(f"That is no verdict for request {request.id}.")
        # A call is put to the rules again when it is redeemed. A send is not, so it ends with their version.
        if state == "sending" and request.detail["policy"] != self._config.policy.version():
            state = "stale"
        changes: dict[str, Any] = {"state": state, "approver": approver, "outcome": {"note": decision.note}}
        if state == "sending":
            packet = decision.packet
            if not packet or (packet.draft_id, packet.approver) != (
                request.detail["about"]["draft_id"],
                approver,
            ):
                raise Refusal(f"That is not your packet for the draft of request {request.id}.")
            changes["outcome"] = {"packet": vars(packet)}
        elif state == "approved":
            changes["expires"] = requests.now + self._config.review.expiry
        else:
            changes["detail"] = {}
        return self._logged(requests.change(request, **changes))

    def _report(self, requests: Requests, report: Report) -> Request:
        request = _found(requests, report.id)
        if request.state not in ("sending", "held") or request.outcome["packet"]["key"] != report.key:
            return request  # another approver's program has reported it already
        outcome = {**request.outcome, **report.model_dump(include={"reason", "message_id", "proved"})}
        if report.state == "not_sent":
            self._logged(request, state="not_sent")
            return requests.change(request, state="pending", approver=None, outcome={})
        after = requests.change(request, state=report.state, outcome=outcome)
        return after if after.state == request.state else self._logged(after)

    def _logged(self, request: Request, state: str | None = None) -> Request:
        """Inside the transaction, so that what the log cannot take does not happen."""
        packet = request.outcome.get("packet", {})
        ids = {
            "approval_id": request.id,
            "approved_tool": request.tool,
            "state": state or request.state,
            "draft_id": packet.get("draft_id"),
            "message_id": request.outcome.get("message_id"),
        }
        entry = Entry("(review)", request.mailbox, rule=request.rule, approver=request.approver)
        entry.ids = {name: value for name, value in ids.items() if value}
        entry.digest = packet.get("digest", request.digest)
        if request.kind != "escalation":
            entry.decision = "deny" if request.state in ("denied", "stale") else "allow"
        self._gate.log.append(entry)
        return request

    def _message(self, request_id: str) -> str | None:
        """The message that an escalation is about, in Gmail's base64."""
        with requests_in(self._config.state, self._clock) as requests:
            request = _found(requests, request_id)
        message_id = request.detail.get("message_id")
        if not message_id or request.mailbox not in self._config.mailboxes:
            return None
        call = self._gate.outside_a_tool(request.mailbox)
        return str(call.lane("read", "get_message", message_id=message_id, format="raw")["message"]["raw"])


def start(gate: Gate, listening: Mapping[str, socket.socket]) -> None:
    """Begin whatever this gate's settings ask for, in threads that end with it."""
    if REVIEW_SOCKET in listening:
        threading.Thread(target=Desk(gate).serve, args=[listening[REVIEW_SOCKET]], daemon=True).start()
    if gate.config.review.notify_socket:
        threading.Thread(target=_keep_notifying, args=[gate], daemon=True).start()


def _keep_notifying(gate: Gate) -> None:
    while True:
        try:
            problems = notices.deliver(gate.config, gate.ledger)
        except Refusal as refusal:
            problems = [str(refusal)]
        for problem in problems:
            log.warning("could not notify: %s", problem)
        time.sleep(notices.RETRY_SECONDS if problems else NOTICE_SECONDS)


def _found(requests: Requests, request_id: str) -> Request:
    if (request := requests.get(request_id)) is None:
        raise Refusal("There is no such request.")
    return request


def _parsed(model: type[M], arguments: Mapping[str, Any]) -> M:
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refusal(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
