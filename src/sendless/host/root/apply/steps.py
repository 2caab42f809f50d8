"""Carry out the steps on stdin in order, stop at the first that fails, and say how far it got.

Stdin holds the steps as one JSON line. Then, for each step that writes content, come lines of compressed
base64 and an empty line.
"""

import base64
import fcntl
import json
import sys
import zlib
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, TextIO

from sendless.host.root.apply import accounts, files, openclaw, secrets, system, takeover, trial, undo, units
from sendless.host.root.apply.system import Problem

Step = dict[str, Any]

ALONE: dict[str, Callable[[Step], None]] = {
    "group": accounts.group,
    "enlist": accounts.enlist,
    "user": accounts.user,
    "remove_user": accounts.remove_user,
    "remove_group": accounts.remove_group,
    "directory": files.directory,
    "gateway_token": secrets.gateway_token,
    "record": secrets.note,
    "undo": undo.carry_out,
    "open_ports": units.open_ports,
    "enable": units.enable,
    "unpack": files.unpack,
    "remove": files.remove,
    "stray": files.stray,
    "prune": files.prune,
    "take_sudo": takeover.take_sudo,
    "take_unit": takeover.take_unit,
    "take_manager": takeover.take_manager,
    "reload": units.reload,
    "start": units.await_ready,
}
WITH_CONTENT: dict[str, Callable[[Step, Iterator[bytes]], None]] = {
    "file": files.file,
    "gog_build": files.gog_build,
    "openclaw": openclaw.install,
    "openclaw_config": files.openclaw_config,
    "credential": secrets.credential,
    "encrypted": secrets.encrypted_file,
    "recorded": secrets.recorded_file,
    "stage_kit": trial.stage_kit,
    "prove": trial.prove,
}
# Neighbouring steps of these kinds go to one command, which does them side by side.
TOGETHER: dict[str, Callable[[list[Step]], None]] = {
    "package": accounts.packages,
    "confinement": accounts.confinement,
    "start": units.start,
    "stop": units.stop,
}


def main(turn: dict[str, str]) -> int:
    system.prepare()
    done, problem = 0, None
    try:
        with system.locked(fcntl.LOCK_EX) as last_run:
            _claim(last_run, turn["follows"], turn["id"])
            try:
                for _ in _carry_out(json.loads(sys.stdin.buffer.readline())):
                    done += 1
            finally:
                trial.clear()
    except system.FAILURES as error:
        problem = system.explain(error)
    print(json.dumps({"done": done, "problem": problem}))
    return 0


def _claim(last_run: TextIO, follows: str, turn: str) -> None:
    """Go on only if the last command here was the one that we know of, so that two runs never interleave."""
    if last_run.read() != follows:
        raise Problem(system.BUSY)
    last_run.truncate(0)
    last_run.write(turn)
    last_run.flush()


def _carry_out(steps: list[Step]) -> Iterator[Step]:
    """Yields each step once it is done."""
    for name, group in groupby(steps, key=lambda step: str(step["do"])):
        batch = list(group)
        if name in TOGETHER:
            TOGETHER[name](batch)
        for step in batch:
            if name in WITH_CONTENT:
                WITH_CONTENT[name](step, _content())
            elif name in ALONE:
                ALONE[name](step)
            yield step


def _content() -> Iterator[bytes]:
    while (line := sys.stdin.buffer.readline()) != b"\n":
        if not line.endswith(b"\n"):
            raise Problem("the upload was cut short. Run this again.")
        yield zlib.decompress(base64.b64decode(line))
