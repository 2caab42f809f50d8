"""The steps that stop an earlier OpenClaw on a host. None touches the agent's home. Standard library only."""

import shutil
from pathlib import Path
from typing import Any

from sendless.host.root import confine
from sendless.host.root.apply import undo
from sendless.host.root.apply.system import run

Step = dict[str, Any]


def take_sudo(step: Step) -> None:
    path = Path(step["path"])
    kept = confine.SET_ASIDE / "sudoers" / path.name
    confine.SET_ASIDE.mkdir(mode=0o700, exist_ok=True)
    kept.parent.mkdir(exist_ok=True)
    shutil.copy2(path, kept)
    undo.command(f"put {path} back", "mv", "--", str(kept), str(path))
    path.unlink()


def take_unit(step: Step) -> None:
    undo.command(f"enable {step['name']} again", "systemctl", "enable", "--", step["name"])
    run("systemctl", "disable", "--now", "--", step["name"])


def take_manager(step: Step) -> None:
    """The accounts role then masks it, so that the units stay stopped."""
    run("systemctl", "stop", f"user@{step['uid']}.service")
