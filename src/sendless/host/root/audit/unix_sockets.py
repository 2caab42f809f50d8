"""Connect to each Unix socket on the host as a closed agent's user. Nothing is sent, and root never tries."""

import contextlib
import os
import re
import socket
from functools import partial
from pathlib import Path

from sendless.host.root.audit import processes, running
from sendless.host.root.audit.facts import ABSENT, ALLOWED, DENIED, Attempt, SearchResult, Unit
from sendless.host.root.audit.scope import Scope
from sendless.host.root.audit.system import errno_name

# The flags, type, inode and name of a row of /proc/net/unix. An abstract name begins with "@".
ROW = re.compile(r"^\w+: \w+ \w+ ([0-9A-F]+) ([0-9A-F]+) \w+ +(\d+) ([/@].*)", re.MULTILINE)
LISTENING = 0x10000
TYPES = (socket.SOCK_STREAM, socket.SOCK_DGRAM, socket.SOCK_SEQPACKET)


def collect(scope: Scope, units: dict[str, Unit], searches: dict[str, SearchResult]) -> list[Attempt]:
    closed = {agent.user: agent.name for agent in scope.agents if agent.is_closed}
    attempts = []
    for context in (x for x in running.agent_contexts(scope, units) if x.user in closed):
        # The disk search adds those that were bound by a relative path, or in another network namespace.
        on_disk = {hit.path for hit in searches[context.user].finds if hit.kind == "socket"}
        names = sorted(on_disk | _listening_for_others(context.uid))
        results = context.run(partial(_connect_all, names))
        attempts += [
            Attempt(context.user, context.view, "socket", closed[context.user], "connect", name, result)
            for name, result in zip(names, results, strict=True)
        ]
    return attempts


def _listening_for_others(uid: int) -> set[str]:
    rows, own = ROW.findall(os.fsdecode(Path("/proc/net/unix").read_bytes())), _descriptors_of(uid)
    return {
        name if name.startswith("@") else os.path.realpath(name)
        for flags, kind, inode, name in rows
        if (int(flags, 16) & LISTENING or int(kind, 16) == socket.SOCK_DGRAM)
        and f"socket:[{inode}]" not in own
    }


def _descriptors_of(uid: int) -> set[str]:
    targets = set()
    for pid in processes.pids():
        if set(processes.process_status(pid).get("Uid", "").split()) == {str(uid)}:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                for fd in os.listdir(f"/proc/{pid}/fd"):
                    with contextlib.suppress(FileNotFoundError):
                        targets.add(os.readlink(f"/proc/{pid}/fd/{fd}"))
    return targets


def _connect_all(names: list[str]) -> list[str]:
    return [_connect(name) for name in names]


def _connect(name: str) -> str:
    """The kernel shows each NUL of an abstract name as "@", so both readings are tried."""
    addresses = {"\0" + name[1:], name.replace("@", "\0")} if name.startswith("@") else {name}
    results = {_connect_as(kind, address) for address in addresses for kind in TYPES}
    return ALLOWED if ALLOWED in results else min(results - {ABSENT}, default=ABSENT)


def _connect_as(kind: socket.SocketKind, address: str) -> str:
    try:
        with socket.socket(socket.AF_UNIX, kind) as client:
            client.setblocking(False)
            client.connect(address)
    except BlockingIOError:
        pass  # Its backlog is full, which the kernel checks last.
    except PermissionError:
        return DENIED
    except OSError as error:
        name = errno_name(error)
        return ABSENT if name in ("ENOENT", "ENOTDIR", "ECONNREFUSED", "EPROTOTYPE") else name
    return ALLOWED
