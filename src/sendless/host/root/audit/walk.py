"""Walk all that a user can access on the local disks. Memory grows with depth, never with breadth.

It runs with root's effective uid and the user's real one: root lists, and `os.access` answers for the user.
"""

import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sendless.host.root.audit.basic_facts import SearchResult

MAX_DEPTH = 400
MAX_GAPS = 20
MAX_WALKERS = 4  # Each lists every folder, so more would gain little.
OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY | getattr(os, "O_NOATIME", 0)

VIRTUAL_FILE_SYSTEMS = re.compile(
    r"proc|sysfs|cgroup2?|devpts|mqueue|(debug|trace|security|config|efivar|ns|hugetlb|selinux|rpc_pipe|auto)fs"
    r"|bpf|binfmt_misc|fusectl|pstore|nfsd|fuse\.lxcfs"
)
REMOTE_FILE_SYSTEMS = re.compile(r"nfs4?|cifs|smb3|9p|ceph|afs|lustre|glusterfs|fuse(\..+)?")


class Mount(NamedTuple):
    kind: str
    options: frozenset[str]


class Share(NamedTuple):
    """One of several walks at once. Each path belongs to exactly one of them."""

    number: int
    of: int

    def has(self, path: str) -> bool:
        return self.of == 1 or zlib.crc32(path.encode(errors="replace")) % self.of == self.number


ALL = Share(0, 1)


def shares() -> list[Share]:
    """One for each core."""
    count = min(len(os.sched_getaffinity(0)), MAX_WALKERS)
    return [Share(number, count) for number in range(count)]


class Entry(NamedTuple):
    path: str
    name: str
    dir_fd: int | None  # the parent's descriptor, so that a symlink swapped into the path is not followed
    status: os.stat_result
    mount: Mount

    def permits(self, mode: int) -> bool:
        """An owner can give itself any permission."""
        return self.status.st_uid == os.getuid() or os.access(self.name, mode, dir_fd=self.dir_fd)

    def open(self, flags: int = 0) -> int:
        return os.open(self.name, OPEN_FLAGS | flags, dir_fd=self.dir_fd)


def read_mounts() -> dict[str, Mount]:
    mounts = {}
    with open("/proc/self/mountinfo", "rb") as file:
        for line in file:
            mount_fields, source_fields = (part.rstrip(b"\n").split(b" ") for part in line.split(b" - ", 1))
            point = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), mount_fields[4])
            options = os.fsdecode(mount_fields[5] + b"," + source_fields[2]).split(",")
            mounts[os.fsdecode(point)] = Mount(os.fsdecode(source_fields[0]), frozenset(options))
    return mounts


def entry_at(path: str, mounts: dict[str, Mount]) -> Entry:
    point = path
    while point not in mounts and point != "/":
        point = point.rpartition("/")[0] or "/"
    return Entry(path, path, None, os.lstat(path), mounts[point])


def walk(
    root: Entry, mounts: dict[str, Mount], result: SearchResult, enters: Callable[[str], bool], share: Share
) -> Iterator[Entry]:
    """Each folder, and the other entries of `share`. `enters` chooses the folders to go into.

    Whatever cannot be searched is recorded in `result`.
    """
    stack = [_children(root, mounts, result, share)]
    while stack:
        for entry in stack[-1]:
            yield entry
            if stat.S_ISDIR(entry.status.st_mode) and enters(entry.path) and entry.permits(os.X_OK):
                if len(stack) < MAX_DEPTH:
                    stack.append(_children(entry, mounts, result, share))
                    break
                record_gap(result, entry.path, f"is more than {MAX_DEPTH} folders deep")
        else:
            stack.pop()


def _children(parent: Entry, mounts: dict[str, Mount], result: SearchResult, share: Share) -> Iterator[Entry]:
    prefix, dir_fd = parent.path.rstrip("/") + "/", None
    try:
        dir_fd = parent.open(os.O_DIRECTORY)
        with os.scandir(dir_fd) as listing:
            for child in listing:
                path = prefix + child.name
                if path in mounts and not _is_searchable(path, mounts[path], result):
                    continue
                try:
                    if not (share.has(path) or child.is_dir(follow_symlinks=False)):
                        continue
                    status = child.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                yield Entry(path, child.name, dir_fd, status, mounts.get(path, parent.mount))
    except FileNotFoundError:
        pass  # it was deleted during the walk
    except OSError as error:
        record_gap(result, parent.path, f"could not be listed: {error.strerror}")
    finally:
        if dir_fd is not None:
            os.close(dir_fd)


def _is_searchable(path: str, mount: Mount, result: SearchResult) -> bool:
    """The mount itself is not accessed, since its server could make the call hang."""
    if f"user_id={os.getuid()}" in mount.options:
        reason = "is a FUSE file system of the agent's own, which can show anything or nothing"
        record_gap(result, path, reason)
    elif not VIRTUAL_FILE_SYSTEMS.fullmatch(mount.kind):
        if not REMOTE_FILE_SYSTEMS.fullmatch(mount.kind):
            return True
        result.remote.append(path)
    return False


def record_gap(result: SearchResult, path: str, reason: str) -> None:
    if len(result.unsearched) < MAX_GAPS:
        result.unsearched.append(f"{shorten(path)} {reason}")


def shorten(path: str) -> str:
    return path if len(path) <= 300 else f"{path[:150]}…{path[-150:]}"
