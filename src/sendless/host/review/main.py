"""Decide what the agents on this host have asked for."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from sendless.host.common.timestamps import timestamp
from sendless.host.common.wire import LaneError
from sendless.host.renderer.client import RendererUnavailable
from sendless.host.review import message_view, screen, sending
from sendless.host.review.escaping import escaped
from sendless.host.review.pending import PendingRequest, flatten, list_pending

BAD_USAGE, INCOMPLETE, INTERRUPTED = 2, 3, 130


def main(argv: Sequence[str], run_folder: str = "/run/sendless") -> int:
    parser = argparse.ArgumentParser(prog="sendless-review", description=__doc__)
    parser.add_argument("ids", nargs="*", metavar="ID", help="only these requests")
    parser.add_argument("--list", action="store_true", help="show what is waiting, and decide nothing")
    parser.add_argument("--json", action="store_true", help="as --list, in one JSON document")
    options = parser.parse_args(argv)
    # A character that the terminal cannot encode is shown as its code point.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]

    sockets = [path for path in sorted(Path(run_folder, "review").glob("*.sock")) if os.access(path, os.W_OK)]
    if not sockets:
        _print_error(
            "this login is no approver of a running agent here. Check `approvers` in the site, and that the "
            "agent is not paused. After `sendless apply` has added you, log in anew."
        )
        return BAD_USAGE
    items, complete = _list_requests(sockets)
    if missing := set(options.ids) - {item["id"] for item in items}:
        _print_error(f"{', '.join(sorted(missing))} is not waiting. `sendless-review --list` shows what is.")
        return BAD_USAGE
    items = [item for item in items if not options.ids or item["id"] in options.ids]

    if options.json:
        print(json.dumps({"format": 1, "requests": [_summary(item) for item in items]}))
    elif not items and complete:
        screen.show("Nothing is waiting.")
    elif options.list:
        for item in items:
            screen.show(f"{item['id']}  {timestamp(item['created'])}  {_headline(item)}")
    elif not (sys.stdin.isatty() and sys.stdout.isatty()):
        _print_error("a decision needs a terminal. Use `ssh -t`, or --list to look.")
        return BAD_USAGE
    else:
        try:
            complete &= _review_all(items)
        except (KeyboardInterrupt, EOFError):
            screen.show()
            screen.show("Stopped. The next review shows what is still open.")
            return INTERRUPTED
    return 0 if complete else INCOMPLETE


def _list_requests(sockets: Sequence[Path]) -> tuple[list[PendingRequest], bool]:
    items, complete = [], True
    for socket in sockets:
        try:
            items += list_pending(socket)
        except LaneError as error:
            _print_error(f"{socket.stem}: {error}")
            complete = False
    return sorted(items, key=lambda item: (item["state"] == "pending", item["created"])), complete


def _review_all(items: Sequence[PendingRequest]) -> bool:
    """Returns whether every request was handled without an error."""
    complete = True
    for number, item in enumerate(items, 1):
        screen.show()
        screen.show(f"{number} of {len(items)}: {_headline(item)} ({item['id']})", screen.BOLD)
        handlers = {"call": _review_call, "send": sending.review, "escalation": _review_escalation}
        try:
            (handlers[item["kind"]] if item["state"] == "pending" else sending.review_held)(item)
        except LaneError as error:
            screen.show(error.message, screen.RED)
            complete = False
    return complete


def _review_call(item: PendingRequest) -> None:
    detail = item["detail"]
    for label, values in (("Call", detail["arguments"]), ("About", detail["about"])):
        for name, value in flatten(values):
            screen.quote(label, f"{name}: {value}")
            label = ""
    screen.field("Rule", item["rule"])
    screen.show(f"{item.agent} asks to run {item['tool']}, once.")
    if (choice := screen.choose("approve", "deny")) == "deny":
        sending.deny(item)
    elif choice:
        item.call_gate("decide", verdict="approve")
        screen.show("Approved. It happens when the agent redeems the approval.", screen.GREEN)


def _review_escalation(item: PendingRequest) -> None:
    try:
        if raw := item.message():
            message_view.show_received(item.renderer, message_view.outline(item.renderer, raw))
    except (LaneError, RendererUnavailable) as error:
        screen.warn(f"The message cannot be shown. {error}")
    screen.field("Kind", item["detail"]["kind"].replace("_", " "))
    screen.field("Agent says", item["detail"]["reason"])
    if screen.choose("close"):
        item.call_gate("decide", verdict="close")
        screen.show("Closed.")


def _headline(item: PendingRequest) -> str:
    if item["state"] != "pending":
        return f"a send from {item['mailbox']} for {item.agent} has no receipt yet"
    what = {"send": "asks you to send a draft", "escalation": "escalates"}.get(item["kind"])
    return f"{item.agent} {what or 'asks to run ' + item['tool']} in {item['mailbox']}"


def _summary(item: PendingRequest) -> dict[str, object]:
    fields = {name: item[name] for name in ("id", "kind", "tool", "mailbox", "state")}
    times = {"time": timestamp(item["created"]), "expires": timestamp(item["expires"])}
    return {**fields, "agent": item.agent, **times}


def _print_error(problem: str) -> None:
    print(f"sendless-review: {escaped(problem)}", file=sys.stderr)
