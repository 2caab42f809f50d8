"""Pause or resume an agent. It takes no lock, so that an emergency never waits for an apply."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from sendless.host.common import pause
from sendless.host.common.remote_call import Problem
from sendless.host.root.apply import rotation_log, system
from sendless.host.root.apply.system import run, try_run
from sendless.host.root.apply.units import queue_start, wait_until_ready


@dataclass(frozen=True)
class PauseRequest:
    agent: str
    paused: bool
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


def set_paused(request: PauseRequest) -> PauseResult:
    agent, folder = request.agent, Path(request.unit_folder)
    if not request.by_restore and restore_marker(agent).exists():
        if not request.paused:
            raise Problem(f"the restore of {agent} is not finished. Run `sendless restore` again.")
        os.truncate(restore_marker(agent), 0)
    changed = pause.is_paused(agent) != request.paused
    # The unit files count too, since the host may still run a service that has left the site.
    units = [
        name
        for name in system.unit_names(f"{folder}/sendless-*")
        if name in request.units
        or pause.unit_condition(agent) in (folder / name).read_text(errors="replace").splitlines()
    ]
    try:
        started = []
        if request.paused:
            _pause(agent, units)
        else:
            started = _resume(agent, units)
        if changed:
            rotation_log.append("pause" if request.paused else "resume", agent, request.operator)
        for name in started:
            _wait_for(name, request.ready_urls.get(name))
    except system.FAILURES as error:
        raise Problem(system.describe_error(error)) from None
    return PauseResult(changed, units)


def _pause(agent: str, units: list[str]) -> None:
    """The marker comes first, so that nothing starts again. The units stop even if it cannot be written."""
    try:
        os.makedirs(pause.FOLDER, exist_ok=True)
        Path(pause.marker_path(agent)).touch()
        run("sync", pause.marker_path(agent), pause.FOLDER)
    finally:
        if units:
            services = [name for name in units if name.endswith(".service")]
            run("systemctl", "stop", "--no-block", "--", *units)
            try_run("systemctl", "kill", "--signal=KILL", "--", *services)  # It fails if one has no process.
            run("systemctl", "stop", "--", *units)
            try_run("systemctl", "reset-failed", "--", *units)


def _resume(agent: str, units: list[str]) -> list[str]:
    """Returns the units that are starting."""
    Path(pause.marker_path(agent)).unlink(missing_ok=True)
    shown = system.show_units(units, "UnitFileState")
    if enabled := [name for name in units if shown[name]["UnitFileState"] == "enabled"]:
        queue_start("start", enabled)
    return enabled


def _wait_for(name: str, ready_url: str | None) -> None:
    try:
        wait_until_ready(name, ready_url)
    except Problem as problem:
        raise Problem(f"the pause is lifted, but could not start {name}: {problem}") from None
