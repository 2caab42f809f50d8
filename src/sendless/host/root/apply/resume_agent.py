"""Lift an agent's pause, and wait until its services answer."""

from pathlib import Path

from sendless.host.common import pause
from sendless.host.common.remote_call import Problem
from sendless.host.root.apply import rotation_log, system
from sendless.host.root.apply.pause_agent import PauseRequest, PauseResult, restore_marker, units_of
from sendless.host.root.apply.units import queue_start, wait_until_ready


def resume_agent(request: PauseRequest) -> PauseResult:
    agent, units = request.agent, units_of(request)
    if not request.by_restore and restore_marker(agent).exists():
        raise Problem(f"the restore of {agent} is not finished. Run `sendless restore` again.")
    changed = pause.is_paused(agent)
    try:
        Path(pause.marker_path(agent)).unlink(missing_ok=True)
        shown = system.show_units(units, "UnitFileState")
        if enabled := [name for name in units if shown[name]["UnitFileState"] == "enabled"]:
            queue_start("start", enabled)
        if changed:
            rotation_log.append("resume", agent, request.operator)
        for name in enabled:
            _wait_for(name, request.ready_urls.get(name))
    except system.FAILURES as error:
        raise Problem(system.describe_error(error)) from None
    return PauseResult(changed, units)


def _wait_for(name: str, ready_url: str | None) -> None:
    try:
        wait_until_ready(name, ready_url)
    except Problem as problem:
        raise Problem(f"the pause is lifted, but could not start {name}: {problem}") from None
