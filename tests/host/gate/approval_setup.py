"""A gate with its approvers' socket, and a send lane, in one process."""

import json
import os
import socket
import threading
from contextlib import nullcontext, suppress

from sendless.host.common.lane_client import LaneClient
from sendless.host.gate.server.approvals import ApprovalServer
from sendless.host.review import delivery
from sendless.host.review.pending import list_pending
from tests.host.gate.world import NOTE, World
from tests.host.policy.rules import ALLOW_ALL, rule

RULES = [ALLOW_ALL, rule("ask", "send", "trash")]


class ApprovalWorld(World):
    def __init__(self):
        super().__init__(lanes=("read", "draft", "organize", "send"), rules=RULES)
        self.review_socket = self.folder / "review/assistant.sock"
        self.review_socket.parent.mkdir()
        self.start_renderer()
        self._listener = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        self._listener.bind(str(self.review_socket))
        self._listener.listen()
        self._server = ApprovalServer(self.gate)
        thread = threading.Thread(target=self._serve, daemon=True)
        thread.start()
        self._stack.callback(thread.join)  # before the listener closes
        self._stack.callback(self._listener.shutdown, socket.SHUT_RDWR)
        self.runner = self.lanes["send"]

    def _serve(self):
        with suppress(OSError):
            self._server.serve(self._listener)

    def configure(self, **settings):
        super().configure(**{"rules": RULES, **settings})
        if hasattr(self, "_server"):
            self._server.__init__(self.gate)

    def start_renderer(self):
        (self.folder / "renderer.sock").symlink_to(self.config.renderer)

    def stop_renderer(self):
        """For the send lane and the review. Other tests share the process itself."""
        (self.folder / "renderer.sock").unlink()

    def waiting(self):
        return list_pending(self.review_socket)

    def asked_to_send(self, **draft):
        """Create a draft and request its sending. Returns the request as an approver's program gets it."""
        self.receipt = self.write("create_draft", **NOTE | draft)
        approval_id = self.call("request_send", draft_id=self.receipt["draft_id"])["approval_id"]
        return next(item for item in self.waiting() if item["id"] == approval_id)

    def packet(self, uid=None):
        return self.at_the_lane("fetch_draft", uid, draft_id=self.receipt["draft_id"])["packet"]

    def at_the_lane(self, operation, uid=None, **values):
        """Call the send lane. With `uid`, as if SO_PEERCRED had identified that caller."""
        if uid is None:
            return LaneClient(self.runner.socket).call(operation, values).result
        with (
            self.runner.server._acquire(self.runner.server._write_lock)
            if operation == "send_draft"
            else nullcontext()
        ):
            return json.loads(self.runner.server._perform(operation, values, (), uid).content)

    def approve(self, item):
        return delivery.send(item, self.packet())

    def sent(self):
        return self.google.mail(self.box.account)["sent"]


MY_UID = os.getuid()
