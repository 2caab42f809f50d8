"""Run a gate's own command as the gate's user, since root must not make files in its ledger's folder."""

import json
import subprocess
from typing import Any

from sendless.host.root.apply import system

REFUSED = 2
SECONDS = 100


def main(ask: dict[str, Any]) -> int:
    system.prepare()
    print(json.dumps(run(ask["user"], ask["argv"])))
    return 0


def run(user: str, argv: list[str]) -> dict[str, Any]:
    """What it printed, or else a `refusal` of the arguments or a `problem`."""
    try:
        done = system.run_as(user, argv, SECONDS)
    except (KeyError, OSError, subprocess.TimeoutExpired):
        return {
            "problem": "the agent's gate is not installed there, or does not answer. Run `sendless apply`."
        }
    if done.returncode == 0:
        return dict(json.loads(done.stdout))
    said = "".join(done.stderr.strip().splitlines()[-1:]).removeprefix("sendless-gate: ")
    return {"refusal" if done.returncode == REFUSED else "problem": said or "the gate's command failed."}
