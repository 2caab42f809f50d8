"""The requests that wait for an approver, and the calls to their gate and send lane."""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sendless.host.common import rpc
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.wire import Code, LaneError
from sendless.host.renderer.client import Renderer


@dataclass(frozen=True)
class PendingRequest:
    """A request, as the gate behind `socket` lists it."""

    socket: Path
    fields: Mapping[str, Any]
    owner: str | None = None  # for whom the page calls

    def __post_init__(self) -> None:
        """These two are shown above a draft, and the second is part of a path."""
        if not all(re.fullmatch(r"[\w-]{1,40}", str(self[name]), re.ASCII) for name in ("id", "mailbox")):
            raise LaneError(Code.REFUSED, "The gate lists a request whose id or mailbox is not a name.")

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]

    @property
    def agent(self) -> str:
        return self.socket.stem

    @property
    def renderer(self) -> Renderer:
        return Renderer(str(self.socket.parent.parent / "renderer.sock"))

    def call_gate(self, operation: str, **arguments: object) -> Any:
        return rpc.call(str(self.socket), operation, {"id": self["id"], **arguments, **_naming(self.owner)})

    def message(self) -> bytes | None:
        raw = self.call_gate("message")
        return None if raw is None else base64.urlsafe_b64decode(raw + "==")

    def call_send_lane(self, operation: str, **arguments: object) -> Any:
        """The socket path follows from the host's layout, so that a gate cannot redirect the approver."""
        path = self.socket.parent.parent / "lanes" / f"{self['mailbox']}-send.sock"
        return LaneClient(str(path)).call(operation, arguments | _naming(self.owner)).result


def list_pending(socket: Path, owner: str | None = None) -> list[PendingRequest]:
    return [PendingRequest(socket, fields, owner) for fields in rpc.call(str(socket), "list", _naming(owner))]


def find(socket: Path, request_id: str, owner: str | None = None) -> PendingRequest | None:
    """Also one that has been decided."""
    fields = rpc.call(str(socket), "get", {"id": request_id, **_naming(owner)})
    return PendingRequest(socket, fields, owner) if fields else None


def flatten(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        for key, child in value.items():
            yield from flatten(child, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and value:
        for number, child in enumerate(value, 1):
            yield from flatten(child, f"{name}[{number}]" if len(value) > 1 else name)
    else:
        yield name, value


def _naming(owner: str | None) -> dict[str, object]:
    return {"owner": owner} if owner else {}
