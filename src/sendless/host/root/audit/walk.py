"""Visit all that a user can reach on the local disks. Memory grows with depth, never with breadth.

It runs under `Persona.look`: root lists and opens, and `os.access` answers for the user.
"""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sendless.host.root.audit.facts import Reach

DEEPEST = 400
OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY | getattr(os, "O_NOATIME", 0)

NO_FILES = re.compile(
    r"proc|sysfs|cgroup2?|devpts|mqueue|(debug|trace|security|config|efivar|ns|hugetlb|selinux|rpc_pipe|auto)fs"
    r"|bpf|binfmt_misc|fusectl|pstore|nfsd|fuse\.lxcfs"
)
REMOTE = re.compile(r"nfs4?|cifs|smb3|9p|ceph|afs|lustre|glusterfs|fuse(\..+)?")


@dataclass(frozen=True)
class Mount:
    kind: str
    options: frozenset[str]


class Entry(NamedTuple):
    path: str
    name: str
    folder: int | None  # a descriptor, so that no link swapped into the path is followed
    status: os.stat_result
    mount: Mount

    def permits(self, mode: int) -> bool:
        """An owner can give itself any right."""
        return self.status.st_uid == os.getuid() or os.access(self.name, mode, dir_fd=self.folder)

    def open(self, flags: int = 0) -> int:
        return os.open(self.name, OPEN | flags, dir_fd=self.folder)


def mounts() -> dict[str, Mount]:
    found = {}
    with open("/proc/self/mountinfo", "rb") as table:
        for line in table:
            mine, theirs = (part.rstrip(b"\n").split(b" ") for part in line.split(b" - ", 1))
            point = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), mine[4])
            options = os.fsdecode(mine[5] + b"," + theirs[2]).split(",")
            found[os.fsdecode(point)] = Mount(os.fsdecode(theirs[0]), frozenset(options))
    return found


def entry_at(path: str, table: dict[str, Mount]) -> Entry:
    point = max((point for point in table if f"{path}/".startswith(f"{point.rstrip('/')}/")), key=len)
    return Entry(path, path, None, os.lstat(path), table[point])


def walk(root: Entry, table: dict[str, Mount], reach: Reach) -> Iterator[Entry]:
    """Whatever cannot be searched is noted in `reach`."""
    stack = [_children(root, table, reach)]
    while stack:
        if (entry := next(stack[-1], None)) is None:
            stack.pop()
            continue
        yield entry
        if stat.S_ISDIR(entry.status.st_mode) and entry.permits(os.X_OK):
            if len(stack) < DEEPEST:
                stack.append(_children(entry, table, reach))
            else:
                note(reach, entry.path, f"is more than {DEEPEST} folders deep")


def _children(parent: Entry, table: dict[str, Mount], reach: Reach) -> Iterator[Entry]:
    prefix, folder = parent.path.rstrip("/") + "/", None
    try:
        folder = parent.open(os.O_DIRECTORY)
        with os.scandir(folder) as listing:
            for child in listing:
                path = prefix + child.name
                if path in table and not _searchable(path, table[path], reach):
                    continue
                try:
                    status = child.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                yield Entry(path, child.name, folder, status, table.get(path, parent.mount))
    except FileNotFoundError:
        pass  # it went while we walked
    except OSError as error:
        note(reach, parent.path, f"could not be listed: {error.strerror}")
    finally:
        if folder is not None:
            os.close(folder)


def _searchable(path: str, mount: Mount, reach: Reach) -> bool:
    """Decided without touching the mount, since its server can hang whoever does."""
    if f"user_id={os.getuid()}" in mount.options:
        note(reach, path, "is a FUSE file system of the agent's own, which can show anything or nothing")
    elif NO_FILES.fullmatch(mount.kind):
        pass
    elif REMOTE.fullmatch(mount.kind):
        reach.remote.append(path)
    else:
        return True
    return False


def note(reach: Reach, path: str, reason: str) -> None:
    if len(reach.unsearched) < 20:
        reach.unsearched.append(f"{shorten(path)} {reason}")


def shorten(path: str) -> str:
    return path if len(path) <= 300 else f"{path[:150]}…{path[-150:]}"
