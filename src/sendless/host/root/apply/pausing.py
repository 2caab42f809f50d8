"""Pause or resume an agent. It takes no lock: an emergency does not wait for an apply."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from sendless.host.common import pause
from sendless.host.root.apply import rotation_log, system
from sendless.host.root.apply.system import run


def main(ask: dict[str, Any]) -> int:
    system.prepare()
    agent, was_paused = ask["agent"], pause.is_paused(ask["agent"])
    units = [
        name
        for name in system.unit_names(f"{ask['units']}/sendless-*")
        if pause.condition(agent) in Path(ask["units"], name).read_text(errors="replace").splitlines()
    ]
    try:
        (_pause if ask["pause"] else _resume)(agent, units)
        if was_paused != ask["pause"]:
            rotation_log.append("pause" if ask["pause"] else "resume", agent, ask["by"])
        print(json.dumps({"changed": was_paused != ask["pause"], "units": units}))
    except system.FAILURES as error:
        print(json.dumps({"problem": system.explain(error)}))
    return 0


def _pause(agent: str, units: list[str]) -> None:
    """The marker comes first, so that nothing starts again. The units stop even if it cannot be written."""
    try:
        os.makedirs(pause.FOLDER, exist_ok=True)
        Path(pause.marker(agent)).touch()
        run("sync", pause.marker(agent), pause.FOLDER)
    finally:
        if units:
            run("systemctl", "stop", "--no-block", "--", *units)
            with suppress(subprocess.CalledProcessError):  # It complains of those that have no process.
                run("systemctl", "kill", "--signal=KILL", "--", *(x for x in units if x.endswith(".service")))
            run("systemctl", "stop", "--", *units)
            with suppress(subprocess.CalledProcessError):
                run("systemctl", "reset-failed", "--", *units)


def _resume(agent: str, units: list[str]) -> None:
    Path(pause.marker(agent)).unlink(missing_ok=True)
    shown = system.show_units(units, "UnitFileState")
    if enabled := [name for name in units if shown[name]["UnitFileState"] == "enabled"]:
        run("systemctl", "start", "--", *enabled)
