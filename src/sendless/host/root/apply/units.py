"""Steps that start and stop systemd units."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self

from sendless.host.common.remote_call import Problem
from sendless.host.root.apply import journal, readiness
from sendless.host.root.apply.step import BatchStep, Step
from sendless.host.root.apply.system import run, show_units, time_left, try_run

# The kit's units have no start limit, so systemd itself would restart a broken one for ever.
MAX_RESTARTS = 4
STATE = "ActiveState,SubState,Job,NRestarts"


@dataclass(frozen=True)
class _Start:
    time: float
    earlier_invocation: str


_starts: dict[str, _Start] = {}  # by unit


class StartUnit(BatchStep):
    """Enable and restart the unit, and wait until it is ready."""

    name: str
    ready_url: str | None

    @classmethod
    def run_batch(cls, steps: Sequence[Self]) -> None:
        names = [step.name for step in steps]
        run("systemctl", "enable", "--no-reload", "--", *names)
        run("systemctl", "daemon-reload")
        queue_start("restart", names)

    def run(self) -> None:
        wait_until_ready(self.name, self.ready_url)


class EnableUnit(Step):
    """For a paused agent's unit, which `resume` will start."""

    name: str

    def run(self) -> None:
        run("systemctl", "enable", "--", self.name)


class StopUnit(BatchStep):
    name: str

    @classmethod
    def run_batch(cls, steps: Sequence[Self]) -> None:
        names = [step.name for step in steps]
        run("systemctl", "disable", "--no-reload", "--", *names)
        run("systemctl", "stop", "--", *names)
        try_run("systemctl", "reset-failed", "--", *names)


class ReloadSystemd(Step):
    def run(self) -> None:
        run("systemctl", "daemon-reload")


class DeleteFirewallTable(Step):
    """The table stays when the firewall's unit stops."""

    table: str

    def run(self) -> None:
        with suppress(FileNotFoundError):
            run("nft", f"add table inet {self.table}; delete table inet {self.table}")


def queue_start(verb: Literal["start", "restart"], names: Sequence[str]) -> None:
    """It does not wait for the jobs: one fails at its unit's first exit, even if a restart follows."""
    for name, shown in show_units(names, "InvocationID").items():
        _starts[name] = _Start(time.time(), shown["InvocationID"] if verb == "restart" else "")
    # This sets NRestarts to 0. It refuses a unit that has never been loaded.
    try_run("systemctl", "reset-failed", "--", *names)
    run("systemctl", verb, "--no-block", "--", *names)


def wait_until_ready(name: str, ready_url: str | None) -> None:
    """Wait, after `queue_start`, for as long as the unit may still come up."""
    pause = 0.05
    while True:
        state = show_units([name], STATE)[name]
        if state["ActiveState"] == "active" and not state["Job"] and readiness.answers(ready_url):
            return
        if why := why_to_give_up(state, time_left()):
            lines = journal.last_lines(name, _starts[name].time, _starts[name].earlier_invocation)
            if ready_url:  # It counts as active whenever it runs, so the next apply would find nothing to do.
                try_run("systemctl", "stop", "--no-block", "--", name)
            # The bar keeps a line that the agent wrote from passing for one of the kit's.
            quoted = "".join(f"\n  | {line}" for line in lines)
            raise Problem(f"it did not come up: {why}. See `journalctl -u {name}`.{quoted}")
        time.sleep(pause)
        pause = min(pause * 1.2, 0.5)


def why_to_give_up(state: Mapping[str, str], seconds_left: int) -> str | None:
    restarts, will_restart = int(state.get("NRestarts", 0)), "auto-restart" in state["SubState"]
    if state["ActiveState"] in ("failed", "inactive") and not state["Job"] and not will_restart:
        return "it has stopped, and systemd will not restart it"
    if restarts > MAX_RESTARTS:
        return f"it exited {restarts} times"
    if not seconds_left:
        return "it was still not ready when this run's time was up"
    return None
