"""The requests that wait for an approver, and the calls to their gate and send lane."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sendless.host.common import rpc
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.wire import Code, LaneError
from sendless.host.mail.message import Message
from sendless.host.mail.parse import parse
from sendless.host.renderer.client import Renderer


@dataclass(frozen=True)
class PendingRequest:
    """A request, as the gate behind `socket` lists it."""

    socket: Path
    fields: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]

    @property
    def agent(self) -> str:
        return self.socket.stem

    @property
    def renderer(self) -> Renderer:
        return Renderer(str(self.socket.parent.parent / "renderer.sock"))

    def call_gate(self, operation: str, **arguments: object) -> Any:
        return rpc.call(str(self.socket), operation, {"id": self["id"], **arguments})

    def message(self) -> Message | None:
        raw = self.call_gate("message")
        return None if raw is None else parse(base64.urlsafe_b64decode(raw + "=="))

    def call_send_lane(self, operation: str, **arguments: object) -> Any:
        """The socket path follows from the host's layout, so that a gate cannot redirect the approver."""
        if not re.fullmatch(r"[a-z0-9]+", self["mailbox"]):
            raise LaneError(Code.REFUSED, "The request names no mailbox.")
        path = self.socket.parent.parent / "lanes" / f"{self['mailbox']}-send.sock"
        return LaneClient(str(path)).call(operation, arguments).result


def list_pending(socket: Path) -> list[PendingRequest]:
    return [PendingRequest(socket, fields) for fields in rpc.call(str(socket), "list", {})]
