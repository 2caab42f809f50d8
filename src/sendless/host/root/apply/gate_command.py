"""Run one of `sendless-gate`'s commands as the gate's user, since root must make no file in its folder."""

import json
import subprocess
from dataclasses import dataclass, field
from os.path import basename
from typing import Any

from sendless.host.root.apply import system

BAD_ARGUMENTS = 2
TIMEOUT = 100


@dataclass(frozen=True)
class GateCommand:
    user: str
    argv: tuple[str, ...]
    service: str = "the agent's gate"


@dataclass(frozen=True)
class GateReply:
    output: dict[str, Any] = field(default_factory=dict)  # the JSON that it printed
    problem: str | None = None
    bad_arguments: bool = False


def run_gate_command(command: GateCommand) -> GateReply:
    try:
        done = system.run_as(command.user, command.argv, TIMEOUT)
    except (KeyError, OSError, subprocess.TimeoutExpired):
        missing = f"{command.service} is not installed there, or does not answer. Run `sendless apply`."
        return GateReply(problem=missing)
    if done.returncode == 0:
        return GateReply(json.loads(done.stdout))
    message = "".join(done.stderr.strip().splitlines()[-1:]).removeprefix(f"{basename(command.argv[0])}: ")
    return GateReply(
        {}, message or f"the command of {command.service} failed.", done.returncode == BAD_ARGUMENTS
    )
