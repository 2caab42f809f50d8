"""The socket on which approvers list requests and decide them. No tool can reach it."""

import socket
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError

from sendless.host.common import approvers, rpc
from sendless.host.common.refusal import Refusal
from sendless.host.common.send_packet import Packet
from sendless.host.common.serving import serve_in_threads
from sendless.host.common.wire import Code, LaneError
from sendless.host.gate.dispatch import Gate
from sendless.host.gate.server import notifications, request_mail
from sendless.host.gate.store.activity_log import Entry
from sendless.host.gate.store.approvals import ApprovalQueue, ApprovalRequest, State, requests_in
from sendless.host.policy.model import StrictModel

M = TypeVar("M", bound=StrictModel)

MAX_CONNECTIONS = 32  # any more wait in the socket's backlog

# The next state of a pending request, by its kind and the verdict.
_NEXT_STATE: dict[str, dict[str, State]] = {
    "call": {"approve": "approved", "deny": "denied"},
    "send": {"approve": "sending", "deny": "denied", "stale": "stale"},
    "escalation": {"close": "seen"},
}
_MAIL = {"message": request_mail.related_message, "draft": request_mail.draft_preview}


class RequestId(StrictModel):
    id: str


class Decision(RequestId):
    verdict: str
    note: str = Field("", max_length=1000)
    packet: Packet | None = None
    passkey: str | None = Field(None, pattern=r"^[0-9a-f]{12}$")  # with which an owner signed for a send


class SendReport(RequestId):
    """The send lane's receipt. A gate cannot reach that lane, so the approver's program forwards it."""

    key: str
    state: Literal["held", "sent", "altered", "not_sent"]
    reason: str = Field(max_length=1000)
    message_id: str | None = Field(None, max_length=128)
    proved: bool = False


class ApprovalServer:
    def __init__(self, gate: Gate) -> None:
        self._gate, self._config, self._clock = gate, gate.config, gate.ledger.clock

    def serve(self, listener: socket.socket) -> None:
        def serve_one(connection: socket.socket) -> None:
            rpc.serve_one(connection, self._config.review.approvers, self._handle)

        serve_in_threads(listener, serve_one, MAX_CONNECTIONS)

    def _handle(self, operation: str, arguments: Mapping[str, Any], uid: int) -> object:
        approver, arguments = approvers.identify(uid, arguments)
        try:
            if approver not in self._config.review.approvers:
                raise LaneError(Code.DENIED, f"{approver} is not an approver of {self._config.agent}.")
            if fetch := _MAIL.get(operation):
                with requests_in(self._config.state, self._clock) as requests:
                    request = _get_request(requests, _validate(RequestId, arguments).id)
                return fetch(self._gate.context, request)
            if operation == "held":
                return len([*notifications.held_attempts(self._gate.ledger)])
            with requests_in(self._config.state, self._clock) as requests:
                if operation == "list":
                    return [vars(request) for request in requests.waiting()]
                if operation == "get":
                    found = requests.get(_validate(RequestId, arguments).id)
                    return found and vars(found)
                if operation == "decide":
                    return self._decide(requests, _validate(Decision, arguments), approver).state
                if operation == "report":
                    return self._report(requests, _validate(SendReport, arguments)).state
        except Refusal as refusal:
            raise LaneError(Code.REFUSED, str(refusal)) from None
        raise LaneError(Code.UNSUPPORTED, "The gate has no such operation.")

    def _decide(self, requests: ApprovalQueue, decision: Decision, approver: str) -> ApprovalRequest:
        request = _get_request(requests, decision.id)
        if request.state != "pending":
            by = f", after {request.approver} decided it" if request.approver else ""
            raise Refusal(f"Request {request.id} is no longer pending: it is {request.state}{by}.")
        if (state := _NEXT_STATE[request.kind].get(decision.verdict)) is None:
            raise Refusal(f"That is no verdict for request {request.id}.")
        # A call is checked against the rules again when redeemed. A send is not, so a new policy voids it.
        if state == "sending" and request.detail["policy"] != self._config.policy.version():
            state = "stale"
        changes: dict[str, Any] = {"state": state, "approver": approver, "outcome": {"note": decision.note}}
        if state == "sending":
            packet, draft_id = decision.packet, request.detail["about"]["draft_id"]
            if not packet or packet.draft_id != draft_id or packet.approver != approver:
                raise Refusal(f"That is not your packet for the draft of request {request.id}.")
            if approver.startswith(approvers.OWNER_PREFIX) != bool(decision.passkey):
                raise Refusal("An owner's send, and no other, names the passkey that signed for it.")
            changes["outcome"] = {
                "packet": vars(packet),
                **decision.model_dump(include={"passkey"}, exclude_none=True),
            }
        elif state == "approved":
            changes["expires"] = requests.now + self._config.review.expiry
        else:
            changes["detail"] = {}
        return self._log(requests.update(request, **changes))

    def _report(self, requests: ApprovalQueue, report: SendReport) -> ApprovalRequest:
        request = _get_request(requests, report.id)
        if request.state not in ("sending", "held") or request.outcome["packet"]["key"] != report.key:
            return request  # another approver's program has reported it already
        outcome = {**request.outcome, **report.model_dump(include={"reason", "message_id", "proved"})}
        if report.state == "not_sent":
            self._log(request, state="not_sent")
            return requests.update(request, state="pending", approver=None, outcome={})
        after = requests.update(request, state=report.state, outcome=outcome)
        return after if after.state == request.state else self._log(after)

    def _log(self, request: ApprovalRequest, state: str | None = None) -> ApprovalRequest:
        """Called inside the transaction, so that a change is rolled back if it cannot be logged."""
        packet = request.outcome.get("packet", {})
        ids = {
            "approval_id": request.id,
            "approved_tool": request.tool,
            "state": state or request.state,
            "draft_id": packet.get("draft_id"),
            "message_id": request.outcome.get("message_id"),
            "passkey": request.outcome.get("passkey"),
        }
        entry = Entry("(review)", request.mailbox, rule=request.rule, approver=request.approver)
        entry.ids = {name: value for name, value in ids.items() if value}
        entry.digest = packet.get("digest", request.digest)
        entry.recipients = packet.get("recipients")
        if request.kind != "escalation":
            entry.decision = "deny" if request.state in ("denied", "stale") else "allow"
        self._gate.log.append(entry)
        return request


def _get_request(requests: ApprovalQueue, request_id: str) -> ApprovalRequest:
    if (request := requests.get(request_id)) is None:
        raise Refusal("There is no such request.")
    return request


def _validate(model: type[M], arguments: Mapping[str, Any]) -> M:
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refusal(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
