"""The requests and refusals that pass between the server and the rules of each API."""

from dataclasses import dataclass

from sendless.host.common.egress_reports import Reason


@dataclass(frozen=True)
class Incoming:
    method: str
    path: str  # below the route's own prefix
    query: str
    headers: dict[str, str]  # by lower-case name
    body: bytes


class Refused(Exception):
    """`detail` goes back to the agent and nowhere else, so it may quote the request."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        self.reason, self.detail = reason, detail
