"""`sendless-turn`: start one turn of an agent with its fixed prompt, if now is a time for it."""

import secrets
import subprocess
import sys
import time
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sendless.host.policy.hours import is_open
from sendless.host.policy.model import Hours, Model

READY_SECONDS = 300


class Turn(Model):
    command: str
    port: int
    prompt: str
    hours: Hours | None


def main(argv: Sequence[str]) -> int:
    [path] = argv
    turn = Turn.model_validate_json(Path(path).read_bytes())
    if not is_open(turn.hours, time.time()):
        print("sendless-turn: it is outside the agent's hours, so this turn is left out.", file=sys.stderr)
        return 0
    if not _ready(turn.port):
        print("sendless-turn: the gateway is not ready, so this turn is left out.", file=sys.stderr)
        return 1
    # A new session each time, so that what one mail has talked the agent into ends with the turn.
    session = f"--session-key=agent:main:schedule-{secrets.token_hex(6)}"
    return subprocess.call([turn.command, "agent", session, f"--message={turn.prompt}"])


def _ready(port: int) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    give_up = time.monotonic() + READY_SECONDS
    while time.monotonic() < give_up:
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/readyz", timeout=5):
            return True
        time.sleep(1)
    return False
