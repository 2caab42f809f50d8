"""Runs programs on the controller, and waits for them."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from sendless.errors import SendlessError

Argument = str | Path


def run(
    *argv: Argument, input: str = "", cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Returns the program's stdout, or raises an error that quotes the end of its output."""
    result = subprocess.run(
        argv, input=input, cwd=cwd, env=env, umask=0o022, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        command = " ".join(map(str, argv))
        raise SendlessError("lab", f"`{command:.200}` failed:\n{_last_lines(result.stderr or result.stdout)}")
    return result.stdout


def python_module(name: str) -> list[Argument]:
    """A command that runs one of the lab's modules."""
    return [sys.executable, "-m", f"{__package__}.{name}"]


def _last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-15:])


def wait_until(condition: Callable[[], object], seconds: float, pause: float = 0.03) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True


def wait_for_start(name: str, log: Path, ready: Callable[[], object], alive: Callable[[], object]) -> None:
    """Wait until a background program is ready. If it exits or times out, raise an error with its log."""
    if not wait_until(lambda: not alive() or ready(), 180) or not alive():
        raise SendlessError("lab", f"{name} did not start:\n{_last_lines(log.read_text(errors='replace'))}")
