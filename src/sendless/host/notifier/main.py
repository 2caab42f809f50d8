"""`sendless-notify`: run the operator's command for each notice. systemd starts it on demand."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from sendless.host.common import notices
from sendless.host.common.wire import Code, LaneError

COMMAND_TIMEOUT_SECONDS = 30
IDLE_SECONDS = 5

TEMPLATES = {
    "approval": "{agent} asks to {tool} in {mailbox} ({id}). Run `sendless review`.",
    "escalation": "{agent} has put a message in {mailbox} before you ({id}). Run `sendless review`.",
    "held_send": "A send from {mailbox} for {agent} is held ({id}). Run `sendless review`.",
    "altered_send": "Mail that left {mailbox} for {agent} is not as it was approved ({id}). Look in Sent.",
    "held_attempt": "Attempt {id} of {agent} in {mailbox} is held. Run `sendless status`.",
    "egress_refusal": "{agent} tried to reach outside, and was refused ({tool}). Run `sendless status`.",
    "self_check": "{agent} is paused, because its host failed a self-check ({tool}). Run `sendless status`.",
}


def main(argv: Sequence[str]) -> int:
    [path] = argv
    settings = json.loads(Path(path).read_bytes())
    notices.serve(settings["gate"], partial(run, settings), IDLE_SECONDS)
    return 0


def run(settings: Mapping[str, Any], event: str, fields: Mapping[str, object]) -> None:
    notice = notices.parse(event, fields)
    details = {"event": event, "agent": settings["agent"], **notice.fields}
    text = TEMPLATES[event].format_map(details)
    if page_url := settings.get("page_url"):
        details["url"] = notice.url(page_url, settings["agent"])
        text += f" {details['url']}"
    try:
        subprocess.run(
            [value.replace("{text}", text) for value in settings["command"]],
            input=json.dumps({"format": 1, **details, "text": text}).encode() + b"\n",
            timeout=COMMAND_TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        # The error's own text quotes the arguments, which may include a secret webhook URL.
        cause = f"exit {error.returncode}" if isinstance(error, CalledProcessError) else type(error).__name__
        print(f"sendless-notify: {settings['command'][0]} failed: {cause}", file=sys.stderr)
        raise LaneError(Code.FAILED, f"The notify command failed: {cause}.") from None
