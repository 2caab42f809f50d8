"""`sendless-turn`: run an agent once with a routine's prompt, unless it is outside the agent's hours."""

import json
import re
import secrets
import subprocess
import sys
import time
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sendless.host.common.routine_runs import Exit
from sendless.host.policy.hours import is_open
from sendless.host.policy.model import Hours, StrictModel

READY_TIMEOUT_SECONDS = 300
# OpenClaw teaches the model to answer NO_REPLY, and then sends the chat an error in place of that.
DELIVERY_NOTE = "(Your answer goes to your owner's chat. Give one even if there is nothing to report.)"
# OpenClaw exits 1 for every failure, and only its message tells them apart.
_CAUSES = {
    r"gateway timeout": Exit.TIMEOUT,
    r"gateway (closed|not reachable)": Exit.NO_GATEWAY,
    r"(call to|network request for) 'send\w+' failed|failed to fetch media|telegram": Exit.UNDELIVERED,
}


class Delivery(StrictModel):
    account: str  # of the Telegram bot
    chat: str


class ScheduleConfig(StrictModel):
    command: str
    port: int
    prompt: str
    hours: Hours | None
    delivery: Delivery | None


def main(argv: Sequence[str]) -> int:
    [path] = argv
    config = ScheduleConfig.model_validate_json(Path(path).read_bytes())
    if not is_open(config.hours, time.time()):
        print("sendless-turn: it is outside the agent's hours, so this turn is left out.", file=sys.stderr)
        return Exit.SKIPPED
    if not _wait_for_gateway(config.port):
        print("sendless-turn: the gateway is not ready, so this turn is left out.", file=sys.stderr)
        return Exit.NO_GATEWAY
    # The answer may quote mail, and so may an error, so neither reaches the journal.
    done = subprocess.run(command(config), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    if code := judge(done.returncode, done.stdout, delivers=config.delivery is not None):
        print(f"sendless-turn: {code.name.lower()}. OpenClaw's own log has the cause.", file=sys.stderr)
    return code


def command(config: ScheduleConfig) -> list[str]:
    # Each run has a new session, so that instructions injected by a mail do not carry over to the next.
    argv = [config.command, "agent", "--json", f"--session-key=agent:main:schedule-{secrets.token_hex(6)}"]
    if not (to := config.delivery):
        return [*argv, f"--message={config.prompt}"]
    argv += [
        "--deliver",
        "--reply-channel=telegram",
        f"--reply-account={to.account}",
        f"--reply-to={to.chat}",
    ]
    return [*argv, f"--message={config.prompt}\n\n{DELIVERY_NOTE}"]


def judge(returncode: int, output: bytes, delivers: bool) -> Exit:
    """A result counts as delivered only if OpenClaw says that all of it was sent."""
    try:
        reply: Any = json.loads(output)
    except ValueError:
        reply = None
    match returncode, reply:
        case (0, {"deliveryStatus": {"status": "sent"}}):
            return Exit.OK
        case (0, _):
            return Exit.UNDELIVERED if delivers else Exit.OK
        case (_, {"result": {"meta": {"finalAssistantRawText": "NO_REPLY"}}}) if not delivers:
            return Exit.OK
        case (_, {"status": "timeout"}):
            return Exit.TIMEOUT
        case (_, {"error": {"message": str(message)}}):
            return next(
                (code for cause, code in _CAUSES.items() if re.search(cause, message, re.I)), Exit.FAILED
            )
    return Exit.FAILED


def _wait_for_gateway(port: int) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + READY_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError), opener.open(f"http://127.0.0.1:{port}/readyz", timeout=5):
            return True
        time.sleep(1)
    return False
