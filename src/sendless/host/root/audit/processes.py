"""Read the processes in /proc. Any of them may end at any moment."""

import os
from collections.abc import Iterator

from sendless.host.root.audit.system import read_text


def pids() -> Iterator[int]:
    return (int(name) for name in os.listdir("/proc") if name.isdigit())


def process_status(pid: int) -> dict[str, str]:
    """The fields of /proc/PID/status. Empty if the process has ended."""
    rows = (line.partition(":") for line in read_text(f"/proc/{pid}/status").split("\n") if line)
    return {key: value.strip() for key, _, value in rows}


def running_as(uid: int) -> list[int]:
    """By the effective uid, which leaves out the audit's own searches."""
    return [pid for pid in pids() if process_status(pid).get("Uid", "").split()[1:2] == [str(uid)]]


def executable(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/exe")
    except OSError:
        return ""  # a kernel thread, or the process has ended


def environment(pid: int) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in read_text(f"/proc/{pid}/environ").split("\0"))
