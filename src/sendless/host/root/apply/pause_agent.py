"""Pause an agent. It takes no lock, so that an emergency never waits for an apply."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from sendless.host.common import pause
from sendless.host.common.remote_call import Problem
from sendless.host.root.apply import rotation_log, system
from sendless.host.root.apply.system import run, try_run


@dataclass(frozen=True)
class PauseRequest:
    agent: str
    units: tuple[str, ...]  # those that the site declares a pause to stop
    unit_folder: str
    operator: str
    ready_urls: dict[str, str] = field(default_factory=dict)  # by unit
    by_restore: bool = False


@dataclass(frozen=True)
class PauseResult:
    changed: bool
    units: list[str]


def restore_marker(agent: str) -> Path:
    """It exists while a restore is unfinished. It is empty unless the pause is that restore's own."""
    return Path(f"{pause.marker_path(agent)}.restoring")


def pause_agent(request: PauseRequest) -> PauseResult:
    """The marker comes first, so that nothing starts again. The units stop even if it cannot be written."""
    agent, units = request.agent, units_of(request)
    changed = not pause.is_paused(agent)
    try:
        try:
            if not request.by_restore and restore_marker(agent).exists():
                os.truncate(restore_marker(agent), 0)
            os.makedirs(pause.FOLDER, exist_ok=True)
            Path(pause.marker_path(agent)).touch()
            run("sync", pause.marker_path(agent), pause.FOLDER)
        finally:
            _stop(units)
        if changed:
            rotation_log.append("pause", agent, request.operator)
    except system.FAILURES as error:
        raise Problem(system.describe_error(error)) from None
    return PauseResult(changed, units)


def units_of(request: PauseRequest) -> list[str]:
    """The unit files count too, since the host may still run a service that has left the site."""
    folder, condition = Path(request.unit_folder), pause.unit_condition(request.agent)
    return [
        name
        for name in system.unit_names(f"{folder}/sendless-*")
        if name in request.units or condition in (folder / name).read_text(errors="replace").splitlines()
    ]


def _stop(units: list[str]) -> None:
    if units:
        services = [name for name in units if name.endswith(".service")]
        run("systemctl", "stop", "--no-block", "--", *units)
        try_run("systemctl", "kill", "--signal=KILL", "--", *services)  # It fails if one has no process.
        run("systemctl", "stop", "--", *units)
        try_run("systemctl", "reset-failed", "--", *units)
