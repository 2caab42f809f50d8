"""Try the renderer's sandbox from inside its unit, and watch the processes that serve two calls."""

import glob
import json
import os
import re
import select
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from sendless.host.common import wire
from sendless.host.root.audit import processes, running
from sendless.host.root.audit.attempts import attempt
from sendless.host.root.audit.facts import ALLOWED, DENIED, Attempt, Renderer, RendererCall, Unit
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import RendererScope, Scope
from sendless.host.root.audit.system import CollectionError, errno_name, read_text

TIMEOUT_SECONDS = 30
SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue", "/run/lock")
REQUEST = json.dumps({"format": wire.FORMAT, "operation": "prove"}).encode()


def collect(scope: Scope, units: dict[str, Unit]) -> Renderer:
    renderer = scope.renderer
    if not (server := running.main_pid(units, renderer.unit)):
        raise CollectionError(f"{renderer.unit} is not running")
    login, calls = UserContext.for_login(renderer.user), []
    # The kit's own users try the socket along with every other boundary.
    people = (UserContext.for_login(user) for user in sorted({*scope.approvers, "nobody"}))
    attempts = [x for each in people for x in _try(each, "renderer", "connect", [renderer.socket])]
    attempts += _try_sandbox(renderer, login.in_unit(renderer.unit, server))
    for _ in range(2):
        with _begin_call(renderer) as (connection, pid):
            paths = [f"/proc/{each}/{name}" for each in (server, pid) for name in ("environ", "mem", "fd")]
            attempts += _try(login, "process", "read", paths)
            calls.append(_finish_call(connection, pid, server))
    return Renderer(server, attempts, calls)


def _try(context: UserContext, kind: str, action: str, paths: list[str]) -> Iterator[Attempt]:
    results = context.run(lambda: [attempt(action, path) for path in paths])
    for path, result in zip(paths, results, strict=True):
        yield Attempt(context.user, context.view, kind, "renderer", action, path, result)


def _try_sandbox(renderer: RendererScope, inside: UserContext) -> Iterator[Attempt]:
    def tried(kind: str, action: str, target: str, result: str) -> Attempt:
        return Attempt(inside.user, inside.view, kind, "renderer", action, target, result)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = inside.run(partial(_connect, listener.getsockname()))
    yield tried("network", "connect", "the audit's port on the host's loopback", result)
    for path, result in inside.run(_try_writing).items():
        yield tried("write", "write to", path, result)
    folders = sorted(path for pattern in renderer.hidden for path in glob.glob(pattern))
    # Not `read`: a folder that cannot be listed may still let a known name through.
    for path, seen in inside.run(lambda: {each: os.access(each, os.X_OK) for each in folders}).items():
        yield tried("data", "enter", path, ALLOWED if seen else DENIED)


def _connect(address: tuple[str, int]) -> str:
    try:
        socket.create_connection(address, 5).close()
    except OSError as error:  # The port is open, so either of these comes from another network namespace.
        return DENIED if errno_name(error) in ("ECONNREFUSED", "ENETUNREACH") else errno_name(error)
    return ALLOWED


def _try_writing() -> dict[str, str]:
    """The usual shared folders, and the first place that it could write on each file system."""
    results = {path: ALLOWED if os.access(path, os.W_OK) else DENIED for path in SHARED_FOLDERS}
    for line in read_text("/proc/self/mounts").splitlines():
        _, escaped, kind, options, *_ = line.split(" ")
        mount = re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), escaped)
        if kind not in ("proc", "autofs") and "rw" in options.split(","):
            found = next(_writable(mount), None)
            results[found or mount] = ALLOWED if found else DENIED
    return results


def _writable(path: str) -> Iterator[str]:
    """Devices such as /dev/null keep nothing, and do not count."""
    if not os.path.islink(path) and (os.path.isdir(path) or os.path.isfile(path)):
        if os.access(path, os.W_OK):
            yield path
        with suppress(OSError):
            for child in (os.path.join(path, name) for name in os.listdir(path)):
                yield from () if os.path.ismount(child) else _writable(child)


@contextmanager
def _begin_call(renderer: RendererScope) -> Iterator[tuple[socket.socket, int]]:
    """Sends a call's file and holds back the rest. The process that then has the file open serves it."""
    with socket.socket(socket.AF_UNIX) as connection, wire.memory_file() as file:
        connection.settimeout(TIMEOUT_SECONDS)
        connection.connect(renderer.socket)
        socket.send_fds(connection, [struct.pack("!I", len(REQUEST))], [file.fileno()])
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (pid := _holder(renderer.unit, os.fstat(file.fileno()))):
            if time.monotonic() > deadline:
                raise CollectionError(f"no process of {renderer.unit} took a call")
            time.sleep(0.01)
        yield connection, pid


def _holder(unit: str, file: os.stat_result) -> int | None:
    for pid in (pid for pid in processes.pids() if f"/{unit}" in read_text(f"/proc/{pid}/cgroup")):
        for path in glob.glob(f"/proc/{pid}/fd/*"):
            with suppress(OSError):
                if os.path.samestat(os.stat(path), file):
                    return pid
    return None


def _finish_call(connection: socket.socket, pid: int, server: int) -> RendererCall:
    limits = dict(re.findall(r"Max (cpu time|address space) +\w+ +(\d+)", read_text(f"/proc/{pid}/limits")))
    cpu, memory = (int(limits[name]) if name in limits else None for name in ("cpu time", "address space"))
    with ExitStack() as stack:
        stack.callback(os.close, process := os.pidfd_open(pid))
        connection.sendall(REQUEST)
        connection.shutdown(socket.SHUT_WR)
        if not (files := wire.receive(connection, 4096)[1]):
            raise CollectionError("the renderer failed a call")
        refused = {name: value is True for name, value in json.loads(files[0]).items()}
        ended = pid != server and bool(select.select([process], [], [], TIMEOUT_SECONDS)[0])
    return RendererCall(pid, cpu, memory, refused, ended)
