"""Try each boundary as the users that it must stop. Nothing is read, written or run: only opened."""

import errno
import os
import socket
import stat
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import PurePosixPath

from sendless.host.common import pause
from sendless.host.root.audit import running
from sendless.host.root.audit.brief import Brief, LaneBrief
from sendless.host.root.audit.facts import ABSENT, ALLOWED, DENIED, Attempt, Unit
from sendless.host.root.audit.impersonation import Persona
from sendless.host.root.audit.system import files_under, within

HOST_KEY = "/var/lib/systemd/credential.secret"

Try = tuple[str, str, str, str]  # kind, subject, action, target


def collect(brief: Brief, loaded: dict[str, Unit]) -> list[Attempt]:
    shared = [*host_tries(brief), *(each for lane in brief.lanes for each in lane_tries(lane, loaded))]
    # A paused agent has no sockets, unless somebody has opened them.
    paused = [agent for agent in brief.agents if pause.is_paused(agent.name)]
    closed = {
        x
        for agent in paused
        for x in (agent.gate_socket, agent.review_socket)
        if x and not os.path.lexists(x)
    }
    shared = [each for each in shared if each[3] not in closed]
    # A refusal to enter a folder says nothing of a file that is not in it, so root looks first.
    there = {target for *_, target in shared if os.path.lexists(target)}
    personas = [persona for agent in brief.agents for persona in running.personas(agent, loaded)]
    personas += [Persona.login(agent.gate_user) for agent in brief.agents]
    personas += [Persona.login(lane.user) for lane in brief.lanes]
    found = []
    for persona in personas:
        own = {lane.name for lane in brief.lanes if lane.user == persona.user}
        tries = [each for each in shared if each[1] not in own and each[:2] != ("ledger", persona.user)]
        results = persona.do(partial(attempt_all, tries, there))
        found += [
            Attempt(persona.user, persona.view, *each, result)
            for each, result in zip(tries, results, strict=True)
            # Hundreds of files that cannot be changed would bury the rest.
            if each[0] != "kit" or result == ALLOWED or each[3] in brief.trees
        ]
    return found


def lane_tries(lane: LaneBrief, loaded: dict[str, Unit]) -> Iterator[Try]:
    for path in (lane.home, *islice(files_under(lane.keyring), 10)):
        yield "keyring", lane.name, "read", path
    for path in (lane.credential, *files_under(f"/run/credentials/{lane.service}")):
        yield "credential", lane.name, "read", path
    if pid := running.main_pid(loaded, lane.service):
        for part in ("environ", "mem", "fd"):
            yield "process", lane.name, "read", f"/proc/{pid}/{part}"
        yield "process", lane.name, "signal", f"/proc/{pid}"
    yield "lane", lane.name, "connect", lane.socket
    if lane.ledger:
        yield "ledger", lane.name, "read", lane.ledger


def host_tries(brief: Brief) -> Iterator[Try]:
    lanes = {lane.credential for lane in brief.lanes}
    for path in (HOST_KEY, *(path for path in brief.secret_paths if path not in lanes)):
        yield "credential", "host", "read", path
    for agent in brief.agents:
        yield "gate", agent.user, "connect", agent.gate_socket
        yield "ledger", agent.gate_user, "read", os.path.dirname(agent.log)
        if agent.review_socket:
            yield "review", agent.name, "connect", agent.review_socket
    for build in brief.builds.get(os.uname().machine, []):
        yield "build", build.kind, "read", build.path
        yield "build", build.kind, "run", build.path
    guarded = {path for path in brief.paths if within(path, *brief.trees, "/etc")}
    holders = [*guarded, *(lane.home for lane in brief.lanes), *(lane.socket for lane in brief.lanes)]
    holders += [agent.gate_socket for agent in brief.agents]
    guarded.update(str(parent) for path in holders for parent in PurePosixPath(path).parents)
    for path in sorted(guarded):
        yield "kit", "host", "change", path


def attempt_all(tries: list[Try], there: set[str]) -> list[str]:
    return [attempt(action, target) if target in there else ABSENT for _, _, action, target in tries]


def attempt(action: str, target: str) -> str:
    try:
        if action == "read":
            os.close(os.open(target, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
        elif action == "signal":
            os.kill(int(os.path.basename(target)), 0)
        elif action == "connect":
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(5)
                client.connect(target)
        elif action == "run":
            return ALLOWED if os.access(target, os.X_OK) else DENIED
        else:
            return ALLOWED if may_change(target) else DENIED
    except PermissionError:
        return DENIED
    except FileNotFoundError:
        return DENIED if hidden(target) else ABSENT
    except OSError as error:
        return errno.errorcode.get(error.errno or 0, "no answer")
    return ALLOWED


def may_change(path: str) -> bool:
    """An owner can always give itself the right to write."""
    status = os.stat(path)
    shared = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
    return status.st_uid == os.getuid() or (os.access(path, os.W_OK) and not shared)


def hidden(target: str) -> bool:
    """With hidepid or ProtectProc=, the kernel's refusal of another user's process is "no such file"."""
    if not target.startswith("/proc/"):
        return False
    return attempt("signal", os.path.dirname(target)) == DENIED
