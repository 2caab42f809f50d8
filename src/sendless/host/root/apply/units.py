"""Steps that start and stop systemd units."""

import subprocess
import time
import urllib.request
from contextlib import suppress
from typing import Any

from sendless.host.root.apply.system import Problem, run, show_units

Step = dict[str, Any]
READY_SECONDS = 300
FAILED_WITH_RESULT = "d9b373ed55a64feb8242e02dbe79a49c"  # in systemd's message catalogue


def start(steps: list[Step]) -> None:
    names = [step["name"] for step in steps]
    run("systemctl", "enable", "--no-reload", "--", *names)
    run("systemctl", "daemon-reload")
    with suppress(subprocess.CalledProcessError):  # It refuses a unit that has never been loaded.
        run("systemctl", "reset-failed", "--", *names)
    with suppress(subprocess.CalledProcessError):  # await_ready tells which one failed, and why.
        run("systemctl", "restart", "--", *names)


def enable(step: Step) -> None:
    """For a paused agent's unit, which `resume` will start."""
    run("systemctl", "enable", "--", step["name"])


def open_ports(step: Step) -> None:
    """The firewall's table stays when its unit stops."""
    with suppress(FileNotFoundError):
        run("nft", f"add table inet {step['table']}; delete table inet {step['table']}")


def stop(steps: list[Step]) -> None:
    names = [step["name"] for step in steps]
    run("systemctl", "disable", "--no-reload", "--", *names)
    run("systemctl", "stop", "--", *names)
    with suppress(subprocess.CalledProcessError):
        run("systemctl", "reset-failed", "--", *names)


def reload(_: Step) -> None:
    run("systemctl", "daemon-reload")


def await_ready(step: Step) -> None:
    name, ready_url = step["name"], step["ready_url"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + READY_SECONDS
    while show_units([name], "ActiveState")[name]["ActiveState"] == "active" and time.monotonic() < deadline:
        with suppress(OSError):
            if ready_url:
                direct.open(ready_url, timeout=5).close()
            return
        time.sleep(0.5)
    # OpenClaw's log may quote its keys. The kit's own programs say why they stop in one clean line.
    its_own = "" if ready_url else _last_logged(f"_SYSTEMD_UNIT={name}")
    why = its_own or _last_logged(f"MESSAGE_ID={FAILED_WITH_RESULT}", "_PID=1", f"UNIT={name}")
    raise Problem(f"it did not come up. {why} See `journalctl -u {name}`.")


def _last_logged(*matches: str) -> str:
    return run("journalctl", "--lines=1", "--output=cat", *matches).decode(errors="replace").strip()
