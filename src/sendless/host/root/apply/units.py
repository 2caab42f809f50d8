"""Steps that start and stop systemd units."""

import time
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from sendless.host.common.remote_call import Problem
from sendless.host.root.apply.step import BatchStep, Step
from sendless.host.root.apply.system import run, show_units, try_run

READY_TIMEOUT = 300
FAILED_WITH_RESULT = "d9b373ed55a64feb8242e02dbe79a49c"  # in systemd's message catalogue


class StartUnit(BatchStep):
    """Enable and restart the unit, and wait until it is ready."""

    name: str
    ready_url: str | None

    @classmethod
    def run_batch(cls, steps: Sequence[Self]) -> None:
        names = [step.name for step in steps]
        run("systemctl", "enable", "--no-reload", "--", *names)
        run("systemctl", "daemon-reload")
        try_run("systemctl", "reset-failed", "--", *names)  # It refuses a unit that has never been loaded.
        try_run("systemctl", "restart", "--", *names)  # `run` finds out which one failed, and why.

    def run(self) -> None:
        name, deadline = self.name, time.monotonic() + READY_TIMEOUT
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while (
            show_units([name], "ActiveState")[name]["ActiveState"] == "active" and time.monotonic() < deadline
        ):
            with suppress(OSError):
                if self.ready_url:
                    without_proxy.open(self.ready_url, timeout=5).close()
                return
            time.sleep(0.5)
        # OpenClaw's log may quote its keys. The kit's programs say why they stop in one safe line.
        own_line = "" if self.ready_url else _last_journal_line(f"_SYSTEMD_UNIT={name}")
        why = own_line or _last_journal_line(f"MESSAGE_ID={FAILED_WITH_RESULT}", "_PID=1", f"UNIT={name}")
        raise Problem(f"it did not come up. {why} See `journalctl -u {name}`.")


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


def _last_journal_line(*matches: str) -> str:
    return run("journalctl", "--lines=1", "--output=cat", *matches).decode(errors="replace").strip()
