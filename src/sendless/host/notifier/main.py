"""`sendless-notify`: run the operator's command for each notice from a gate. systemd starts it on demand."""

import json
import re
import select
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from sendless.host.common import rpc, systemd
from sendless.host.common.wire import Code, LaneError

COMMAND_SECONDS = 30
LINGER_SECONDS = 5

SENTENCES = {
    "approval": "{agent} asks to {tool} in {mailbox} ({id}). Run `sendless review`.",
    "escalation": "{agent} has put a message in {mailbox} before you ({id}). Run `sendless review`.",
    "held_send": "A send from {mailbox} for {agent} is held ({id}). Run `sendless review`.",
    "altered_send": "Mail that left {mailbox} for {agent} is not as it was approved ({id}). Look in Sent.",
    "held_attempt": "Attempt {id} of {agent} in {mailbox} is held. Run `sendless status`.",
}
# The gate reads hostile mail. Even a gate that was taken over can put no more than these words in a notice.
_WORD = re.compile(r"[a-z0-9_]{1,24}")


def main(argv: Sequence[str]) -> int:
    [path] = argv
    settings = json.loads(Path(path).read_bytes())
    listener = systemd.listening_socket()
    while select.select([listener], [], [], LINGER_SECONDS)[0]:
        connection, _ = listener.accept()
        rpc.attend(connection, [settings["gate"]], lambda event, words, _: run(settings, event, words))
    return 0


def run(settings: Mapping[str, Any], event: str, words: Mapping[str, object]) -> None:
    plain = all(isinstance(word, str) and _WORD.fullmatch(word) for word in words.values())
    if event not in SENTENCES or words.keys() != {"id", "mailbox", "tool"} or not plain:
        raise LaneError(Code.REFUSED, "This is not a notice.")
    notice = {"event": event, "agent": settings["agent"], **words}
    text = SENTENCES[event].format_map(notice)
    try:
        subprocess.run(
            [word.replace("{text}", text) for word in settings["command"]],
            input=json.dumps({"format": 1, **notice, "text": text}).encode() + b"\n",
            timeout=COMMAND_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        # Not the error's own text: that quotes the arguments, and a webhook's URL is as good as a secret.
        cause = f"exit {error.returncode}" if isinstance(error, CalledProcessError) else type(error).__name__
        print(f"sendless-notify: {settings['command'][0]} failed: {cause}", file=sys.stderr)
        raise LaneError(Code.FAILED, f"The notify command failed: {cause}.") from None
