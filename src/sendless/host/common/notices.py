"""What a notice may hold, its link to the page, and how a channel takes it from the gate."""

import re
import select
from collections.abc import Callable, Mapping
from typing import NamedTuple

from sendless.host.common import rpc, systemd
from sendless.host.common.serving import Acceptor
from sendless.host.common.wire import Code, LaneError

_PAGES = {  # by event, below the agent's own
    **dict.fromkeys(("approval", "escalation", "held_send", "altered_send"), "requests/{id}"),
    "egress_refusal": "activity?only=refused",
    "held_attempt": "health",
    "self_check": "health",
}
# The gate parses hostile mail. This keeps even a compromised gate from putting free text in a notice.
_FIELD_VALUE = re.compile(r"[a-z0-9_]{1,24}")


class Notice(NamedTuple):
    event: str
    id: str
    mailbox: str
    tool: str

    @property
    def fields(self) -> dict[str, str]:
        return {"id": self.id, "mailbox": self.mailbox, "tool": self.tool}

    def url(self, page_url: str, agent: str) -> str:
        return f"{page_url}/agents/{agent}/{_PAGES[self.event].format(id=self.id)}"


def parse(event: str, fields: Mapping[str, object]) -> Notice:
    absent = ("mailbox", "") if event in ("egress_refusal", "self_check") else None  # they concern no mailbox
    values = (value for name, value in fields.items() if (name, value) != absent)
    valid = all(isinstance(value, str) and _FIELD_VALUE.fullmatch(value) for value in values)
    if event not in _PAGES or fields.keys() != {"id", "mailbox", "tool"} or not valid:
        raise LaneError(Code.REFUSED, "This is not a notice.")
    return Notice(event, **{name: str(value) for name, value in fields.items()})


def serve(gate_user: str, send: Callable[[str, Mapping[str, object]], None], idle_seconds: float) -> None:
    """Returns once none has come for `idle_seconds`. systemd starts the service again for the next."""
    listener, acceptor = systemd.listening_socket(), Acceptor()
    while select.select([listener], [], [], idle_seconds)[0]:
        if connection := acceptor.accept(listener):
            rpc.serve_one(connection, [gate_user], lambda event, fields, _: send(event, fields))
