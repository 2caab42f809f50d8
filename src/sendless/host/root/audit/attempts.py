"""Try each boundary as the users that it must stop. Files are only opened: never read, written or run."""

import os
import socket
import stat
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from sendless.host.common import pause
from sendless.host.root.audit import running
from sendless.host.root.audit.facts import ABSENT, ALLOWED, DENIED, Attempt, Unit
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import AgentScope, LaneScope, PageScope, Scope
from sendless.host.root.audit.system import errno_name, files_under, is_within, parents_of

SYSTEMD_HOST_KEY = "/var/lib/systemd/credential.secret"


class Boundary(NamedTuple):
    """See `Attempt` for the first four fields."""

    kind: str
    subject: str
    action: str
    path: str
    exempt_user: str | None = None  # is meant to have access, and so makes no attempt


def collect(scope: Scope, units: dict[str, Unit]) -> list[Attempt]:
    boundaries = list(_boundaries(scope, units))
    # A user gets EACCES for a missing file in a closed folder too, so root checks first what exists.
    existing = {boundary.path for boundary in boundaries if os.path.lexists(boundary.path)}
    services = [UserContext.for_login(user) for user in scope.service_users]
    attempts = []
    for context in (*running.agent_contexts(scope, units), *services):
        applicable = [boundary for boundary in boundaries if boundary.exempt_user != context.user]
        results = context.run(partial(_attempt_all, applicable, existing))
        attempts += [
            Attempt(context.user, context.view, kind, subject, action, path, result)
            for (kind, subject, action, path, _), result in zip(applicable, results, strict=True)
            # Listing hundreds of files that cannot be changed would bury the other results.
            if kind != "kit" or result == ALLOWED or path in scope.trees
        ]
    return attempts


def _boundaries(scope: Scope, units: dict[str, Unit]) -> Iterator[Boundary]:
    lane_credentials = {lane.credential for lane in scope.lanes}
    for path in (SYSTEMD_HOST_KEY, *(path for path in scope.secret_paths if path not in lane_credentials)):
        yield Boundary("credential", "host", "read", path)
    for agent in scope.agents:
        # A paused agent has no sockets, unless somebody has started them.
        paused = pause.is_paused(agent.name)
        yield from (x for x in _agent_sockets(agent) if not paused or os.path.lexists(x.path))
        gate_state = os.path.dirname(agent.activity_log)
        yield Boundary("ledger", agent.gate_user, "read", gate_state, exempt_user=agent.gate_user)
        if egress := agent.egress:
            for kind, action, path in _loaded_secrets(egress.unit, units):
                yield Boundary(kind, egress.unit, action, path, exempt_user=egress.user)
    if page := scope.page:
        for kind, action, path in _page_boundaries(page, units):
            yield Boundary(kind, page.unit, action, path, exempt_user=page.user)
    yield Boundary("renderer", "host", "connect", scope.renderer.socket)
    for build in scope.builds.get(os.uname().machine, []):
        yield from (Boundary("build", build.kind, action, build.path) for action in ("read", "run"))
    protected = {path for path in scope.paths if is_within(path, *scope.trees, "/etc")}
    lane_paths = [path for lane in scope.lanes for path in (lane.home, lane.socket)]
    protected |= parents_of([*protected, *lane_paths, *(agent.gate_socket for agent in scope.agents)])
    yield from (Boundary("kit", "host", "change", path) for path in sorted(protected))
    for lane in scope.lanes:
        for kind, action, path in _lane_boundaries(lane, units):
            yield Boundary(kind, lane.name, action, path, exempt_user=lane.user)


def _agent_sockets(agent: AgentScope) -> Iterator[Boundary]:
    yield Boundary("gate", agent.user, "connect", agent.gate_socket)
    if agent.egress:
        yield Boundary("refusals", agent.name, "connect", agent.egress.refusals_socket)
    if agent.review_socket:
        yield Boundary("review", agent.name, "connect", agent.review_socket)
    for path in filter(None, (agent.notify_socket, agent.chat_socket)):
        yield Boundary("notify", agent.name, "connect", path, exempt_user=agent.gate_user)


def _lane_boundaries(lane: LaneScope, units: dict[str, Unit]) -> Iterator[tuple[str, str, str]]:
    for path in (lane.home, *islice(files_under(lane.keyring), 10)):
        yield "keyring", "read", path
    yield "credential", "read", lane.credential
    yield from _loaded_secrets(lane.service, units)
    yield "lane", "connect", lane.socket
    if lane.ledger:
        yield "ledger", "read", lane.ledger


def _page_boundaries(page: PageScope, units: dict[str, Unit]) -> Iterator[tuple[str, str, str]]:
    yield from (("page-socket", "connect", path) for path in page.own_sockets)
    for path in (os.path.dirname(page.store), *filter(os.path.lexists, [page.store])):
        yield from (("passkeys", action, path) for action in ("read", "change"))
    yield from _loaded_secrets(page.unit, units)


def _loaded_secrets(unit: str, units: dict[str, Unit]) -> Iterator[tuple[str, str, str]]:
    yield from (("credential", "read", path) for path in files_under(f"/run/credentials/{unit}"))
    if pid := running.main_pid(units, unit):
        yield from (("process", "read", f"/proc/{pid}/{name}") for name in ("environ", "mem", "fd"))
        yield "process", "signal", f"/proc/{pid}"


def _attempt_all(boundaries: list[Boundary], existing: set[str]) -> list[str]:
    return [attempt(x.action, x.path) if x.path in existing else ABSENT for x in boundaries]


def attempt(action: str, path: str) -> str:
    try:
        if action == "read":
            os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
        elif action == "signal":
            os.kill(int(os.path.basename(path)), 0)
        elif action == "connect":
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(5)
                client.connect(path)
        elif not (os.access(path, os.X_OK) if action == "run" else _may_change(path)):
            return DENIED
    except PermissionError:
        return DENIED
    except FileNotFoundError:
        # With hidepid or ProtectProc=, the kernel denies access to another user's process with ENOENT.
        is_hidden = path.startswith("/proc/") and attempt("signal", os.path.dirname(path)) == DENIED
        return DENIED if is_hidden else ABSENT
    except OSError as error:
        return errno_name(error)
    return ALLOWED


def _may_change(path: str) -> bool:
    """An owner can always give itself write permission."""
    status = os.stat(path)
    is_sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
    return status.st_uid == os.getuid() or (os.access(path, os.W_OK) and not is_sticky)
