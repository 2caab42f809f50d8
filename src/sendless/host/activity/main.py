"""`sendless-activity`: answers the page with a stretch of the log, and with the headers of some messages."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sendless.host.activity import periods
from sendless.host.common import hash_chain, rpc, systemd
from sendless.host.common.approvers import PAGE_USER
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.serving import serve_in_threads
from sendless.host.common.wire import Code, LaneError

MAX_CONNECTIONS = 8
LANE_TIMEOUT_SECONDS = 20
AGENTS_UNITS = 500  # of the agent's share of the quota, which an owner's browsing always leaves it


@dataclass(frozen=True)
class ActivityConfig:
    agent: str
    log: str
    read_lanes: dict[str, str]  # the socket of each, by mailbox


def main(argv: Sequence[str]) -> int:
    [path] = argv
    config, listener = ActivityConfig(**json.loads(Path(path).read_bytes())), systemd.listening_socket()
    serve_one = partial(rpc.serve_one, users=[PAGE_USER], handle=partial(handle, config))
    systemd.notify()
    serve_in_threads(listener, serve_one, MAX_CONNECTIONS)
    return 1


def handle(config: ActivityConfig, operation: str, arguments: Mapping[str, Any], _uid: int) -> object:
    try:
        if operation == "period":
            with hash_chain.opened(Path(config.log)) as db:
                return periods.read(db, periods.Query(**arguments))
        if operation == "headers":
            return _headers(config, **arguments)
        if operation == "spend":
            return _call_lane(config, arguments["mailbox"], "spend", units=arguments["units"])
    except hash_chain.Unreadable as error:
        raise LaneError(Code.FAILED, f"The activity log cannot be read: {error}.") from None
    except (TypeError, ValueError, LookupError):
        raise LaneError(Code.REFUSED, "The request, or an entry of the log, has the wrong shape.") from None
    raise LaneError(Code.UNSUPPORTED, "There is no such operation.")


def _headers(config: ActivityConfig, mailbox: str, ids: Sequence[str]) -> dict[str, object]:
    """As Gmail gives them, by id. A message that is gone has None, and one that failed is left out."""
    wanted = {"method": "messages.get", "format": "metadata", "headers": ["From", "To", "Subject"]}
    answers = _call_lane(config, mailbox, "read", requests=[{**wanted, "id": each} for each in ids])
    found: dict[str, object] = {}
    for message_id, answer in zip(ids, answers, strict=True):
        if "result" in answer:
            headers = answer["result"].get("payload", {}).get("headers") or ()
            found[message_id] = [(header["name"], header["value"]) for header in headers]
        elif LaneError.from_wire(answer).code is Code.NOT_FOUND:
            found[message_id] = None
    return found


def _call_lane(config: ActivityConfig, mailbox: str, operation: str, **arguments: object) -> Any:
    """On the agent's share of the quota. The lane refuses at once what does not fit."""
    spender = {"agent": config.agent, "priority": "normal", "leave": AGENTS_UNITS}
    return (
        LaneClient(config.read_lanes[mailbox], LANE_TIMEOUT_SECONDS)
        .call(operation, spender | arguments)
        .result
    )
