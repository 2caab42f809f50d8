"""`sendless-turn`: run an agent once with its scheduled prompt, unless it is outside the agent's hours."""

import secrets
import subprocess
import sys
import time
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sendless.host.policy.hours import is_open
from sendless.host.policy.model import Hours, StrictModel

READY_TIMEOUT_SECONDS = 300


class ScheduleConfig(StrictModel):
    command: str
    port: int
    prompt: str
    hours: Hours | None


def main(argv: Sequence[str]) -> int:
    [path] = argv
    config = ScheduleConfig.model_validate_json(Path(path).read_bytes())
    if not is_open(config.hours, time.time()):
        print("sendless-turn: it is outside the agent's hours, so this turn is left out.", file=sys.stderr)
        return 0
    if not _wait_for_gateway(config.port):
        print("sendless-turn: the gateway is not ready, so this turn is left out.", file=sys.stderr)
        return 1
    # Each run has a new session, so that instructions injected by a mail do not carry over to the next.
    session = f"--session-key=agent:main:schedule-{secrets.token_hex(6)}"
    return subprocess.call([config.command, "agent", session, f"--message={config.prompt}"])


def _wait_for_gateway(port: int) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + READY_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError), opener.open(f"http://127.0.0.1:{port}/readyz", timeout=5):
            return True
        time.sleep(1)
    return False
