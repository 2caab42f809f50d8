"""The lane that approvers call. It issues a packet for a draft, and sends that draft once per packet.

It holds a token that can send, so the renderer parses for it. It takes the digest of a draft's bytes itself.
"""

import base64
import json
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from sendless.host.common import approvers
from sendless.host.common.lane_config import StartupError
from sendless.host.common.operations import OPERATIONS
from sendless.host.common.quota import gog_price
from sendless.host.common.send_packet import Packet, RawMessage
from sendless.host.common.wire import Code, LaneError
from sendless.host.lane.commands import ID, Arguments, Values
from sendless.host.lane.gog import Keyring, LaneContext, Output
from sendless.host.lane.server import Lane, Limits
from sendless.host.renderer.client import Renderer, RendererUnavailable, RenderFailed
from sendless.host.renderer.mime_results import FINGERPRINT_PARTS, TOO_COSTLY, Examination
from sendless.host.send.ledger import Ledger, Send

PACKET_LIFETIME_SECONDS = 15 * 60
SENT_WINDOW_SECONDS = 15 * 60  # between an approval and the date of its copy in Sent, allowing for clock skew


class SendRunner(Lane):
    def __init__(self, context: LaneContext, keyring: Keyring, limits: Limits, lock: int | None) -> None:
        super().__init__(context, keyring, limits, lock)
        config = context.config
        if config.kind != "send" or config.ledger is None or config.renderer is None:
            raise StartupError("The send runner serves only a send lane that has a ledger and a renderer.")
        self._ledger, self._renderer = Ledger(config.ledger), Renderer(config.renderer)

    def _perform(self, operation: str, values: Values, files: Sequence[bytes], uid: int) -> Output:
        if operation in ("identity", "prove"):
            return super()._perform(operation, values, files, uid)
        handlers: dict[str, Callable[[Values, str], object]] = {
            "fetch_draft": self._offer,
            "draft_source": self._source,
            "send_draft": self._approve,
            "outcome": self._outcome,
            "settle": self._settle,
        }
        if operation not in handlers:
            raise LaneError(Code.UNSUPPORTED, "The send lane has no such operation.")
        # Root may connect to check the lane, but a send must be recorded under an approver's name.
        approver, values = approvers.identify(uid, values)
        if approver not in self._config.callers:
            raise LaneError(Code.DENIED, "Only an approver may do this, under their own login.")
        try:
            return Output(json.dumps(handlers[operation](values, approver)).encode())
        except RendererUnavailable as error:
            raise LaneError(Code.BUSY, str(error)) from None

    def _offer(self, values: Values, approver: str) -> dict[str, object]:
        draft_id, account = _required_id(values, "draft_id"), self._config.account
        draft = self._fetch_draft(draft_id)
        (recipients, fingerprint, unreadable), now = self._examine(draft), time.time()
        if unreadable:
            raise LaneError(Code.TOO_LARGE, f"The send lane refuses this draft: {unreadable:.100}.")
        digest, key = draft.digest(account, draft_id), secrets.token_hex(16)
        expires = int(now) + PACKET_LIFETIME_SECONDS
        packet = Packet(account, draft_id, digest, recipients, approver, expires, key)
        self._ledger.offer(packet, fingerprint, now)
        with ThreadPoolExecutor(4) as pool:
            written_to = dict(zip(recipients, pool.map(self._has_written_to, recipients), strict=True))
        return {
            "packet": asdict(packet),
            "message_id": draft.message_id,
            "thread_id": draft.thread_id,
            "raw": base64.b64encode(draft.raw).decode(),
            "written_to": written_to,
        }

    def _source(self, values: Values, approver: str) -> str:
        """With no packet, so that an approver can look at a draft that is not offered."""
        return base64.b64encode(self._fetch_draft(_required_id(values, "draft_id")).raw).decode()

    def _approve(self, values: Values, approver: str) -> dict[str, object]:
        """The caller holds the lane's write lock. The file lock keeps out the draft lane's writes."""
        self._ledger.check()
        with self._drafts_lock():
            send = self._validate_packet(values, approver)
            stopped = "The runner stopped during the send."
            send = self._ledger.record(send, "held", stopped, time=time.time())
            send = self._compare_and_send(send)
        return (self._reconcile(send) if send.state == "held" else send).receipt()

    def _validate_packet(self, values: Values, approver: str) -> Send:
        send = self._ledger.find(_required_id(values, "key"))
        if send is None or asdict(send.packet) != values or send.packet.account != self._config.account:
            raise _refused("This is not a packet that the send lane gave out")
        if send.packet.approver != approver:
            raise _refused("This packet is another approver's")
        if send.state != "offered":
            raise _refused("This packet has been used")
        if send.packet.expires <= time.time():
            raise _refused("This packet has expired")
        if earlier := self._ledger.begun(send.packet.draft_id):
            name = earlier.packet.approver
            raise _refused(f"{name} has approved this draft already, and it is {earlier.state}")
        return send

    def _compare_and_send(self, send: Send) -> Send:
        packet = send.packet
        try:
            if self._fetch_draft(packet.draft_id).digest(packet.account, packet.draft_id) != packet.digest:
                return self._ledger.record(send, "not_sent", "The draft changed after it was shown.")
            command = [*OPERATIONS["send_draft"].command.split("."), "--", packet.draft_id]
            self._budget.record("(approver)", gog_price("send_draft", {}))
            output = self._keyring.call(command, timeout=self._limits.write_timeout, writes=True)
        except LaneError as error:
            return self._ledger.record(send, "held" if error.uncertain else "not_sent", error.message)
        accepted = "Gmail accepted it, but the sent copy could not be read yet."
        return self._ledger.record(send, "held", accepted, message_id=json.loads(output.content)["messageId"])

    def _reconcile(self, send: Send) -> Send:
        try:
            return self._look_up(send)
        except RendererUnavailable as error:
            return self._ledger.record(send, "held", f"It could not be compared with Sent. {error}")

    def _look_up(self, send: Send) -> Send:
        """Look up the outcome of a held send in Gmail, with read calls only."""
        try:
            if send.message_id:
                return self._verify_sent_copy(send, send.message_id)
            if self._draft_exists(send.packet.draft_id):
                reason = "Gmail gave no clear answer, and still has the draft."
                return self._ledger.record(send, "held", reason)
            after, before = int(send.time) - SENT_WINDOW_SECONDS, int(send.time) + SENT_WINDOW_SECONDS
            for message_id in self._search(f"in:sent after:{after} before:{before}", 100):
                if not self._ledger.claims(message_id) and self._changed_parts(send, message_id) == []:
                    return self._ledger.record(send, "sent", "", message_id=message_id, proved=True)
            return self._ledger.record(send, "held", "The draft is gone, and nothing in Sent matches it yet.")
        except LaneError:
            return send

    def _verify_sent_copy(self, send: Send, message_id: str) -> Send:
        if (parts := self._changed_parts(send, message_id)) is None:
            return self._ledger.record(send, "held", "Gmail accepted it, but the sent copy cannot be read.")
        if changed := ", ".join(parts):
            reason = f"It was sent, but the copy in Sent differs from what was approved in: {changed}."
            return self._ledger.record(send, "altered", reason)
        return self._ledger.record(send, "sent", "", proved=True)

    def _changed_parts(self, send: Send, message_id: str) -> list[str] | None:
        """Where a message in Sent differs from what was approved. None if it is gone or exceeds a limit."""
        try:
            _, found, unreadable = self._examine(self._fetch_message(message_id))
        except LaneError as error:
            if error.code not in (Code.NOT_FOUND, Code.TOO_LARGE):
                raise
            return None
        return None if unreadable else [x for x in FINGERPRINT_PARTS if found[x] != send.fingerprint[x]]

    def _examine(self, message: RawMessage) -> Examination:
        with suppress(RenderFailed):
            found = self._renderer.call(Examination, "examine", message.raw, thread_id=message.thread_id)
            if found.unreadable or found.fingerprint.keys() == set(FINGERPRINT_PARTS):
                return found
        return Examination([], {}, TOO_COSTLY)

    def _outcome(self, values: Values, approver: str) -> dict[str, object]:
        """For an interrupted review. An unused packet is withdrawn, so that "not sent" stays true."""
        reason = "The approval never reached the send lane."
        with self._acquire(self._write_lock):
            send = self._ledger.find(_required_id(values, "key"))
            if send is None:
                return {"state": "not_sent", "reason": reason}
            if send.state == "held":
                send = self._reconcile(send)
            elif send.state == "offered" and (
                send.packet.approver == approver or send.packet.expires <= time.time()
            ):
                send = self._ledger.record(send, "not_sent", reason)
            return send.receipt()

    def _settle(self, values: Values, approver: str) -> dict[str, object]:
        with self._acquire(self._write_lock):
            send = self._ledger.find(_required_id(values, "key"))
            if send is None or send.state != "held" or not isinstance(sent := values.get("sent"), bool):
                raise LaneError(Code.REFUSED, "There is no such held send to settle.")
            # Evidence from Gmail takes precedence over the approver's answer, so this waits for the renderer.
            if (send := self._look_up(send)).state == "held":
                was_sent = sent or send.message_id is not None
                reason = f"{approver} settled it as {'sent' if was_sent else 'not sent'}."
                send = self._ledger.record(send, "sent" if was_sent else "not_sent", reason)
            return send.receipt()

    def _draft_exists(self, draft_id: str) -> bool:
        try:
            message = self._read("get_draft", draft_id=draft_id)["draft"]["message"]
            return "SENT" not in message.get("labelIds", ())
        except LaneError as error:
            if error.code is not Code.NOT_FOUND:
                raise
            return False

    def _has_written_to(self, address: str) -> bool | None:
        """None if the search fails. Gmail also matches names and longer addresses, so each hit is checked."""
        quoted, names = address.replace('"', " "), ["To", "Cc", "Bcc"]
        try:
            for hit in self._search(f'in:sent (to:"{quoted}" OR cc:"{quoted}" OR bcc:"{quoted}")', 3):
                found = self._read("get_message", message_id=hit, format="metadata", headers=names)
                headers = found["message"]["payload"].get("headers") or ()
                pairs = json.dumps([(header["name"], header["value"]) for header in headers]).encode()
                with suppress(RenderFailed):
                    if address in self._renderer.call(list[str], "list_recipients", pairs):
                        return True
        except (LaneError, RendererUnavailable):
            return None
        return False

    def _fetch_draft(self, draft_id: str) -> RawMessage:
        return self._fetch_message(self._read("get_draft", draft_id=draft_id)["draft"]["message"]["id"])

    def _fetch_message(self, message_id: str) -> RawMessage:
        found = self._read("get_message", message_id=message_id, format="raw")["message"]
        return RawMessage(found["id"], found["threadId"], base64.urlsafe_b64decode(found["raw"] + "=="))

    def _search(self, query: str, limit: int) -> list[str]:
        return [hit["id"] for hit in self._read("search", query=query, max=limit)["messages"] or ()]

    def _read(self, operation: str, **values: object) -> Any:
        result = json.loads(super()._perform(operation, values, (), 0).content)
        hits = {"max": len(result["messages"] or ())} if operation == "search" else {}
        self._budget.record("(approver)", gog_price(operation, values | hits))
        return result


def _required_id(values: Values, name: str) -> str:
    return Arguments(values, (), "").required(name, ID)


def _refused(problem: str) -> LaneError:
    return LaneError(Code.REFUSED, f"{problem}, so nothing was sent for it.")
