"""Read the state of a host's lanes, agents and page. Changes nothing, and gives digests of secrets."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sendless.host.common import host_key, pause
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.wire import LaneError
from sendless.host.root.apply import rotation_log, system
from sendless.host.root.apply.gate_command import GateCommand, GateReply, run_gate_command
from sendless.host.root.apply.readiness import renderer_answers
from sendless.host.root.apply.routines import RoutineQuery, RoutineState, read_routines
from sendless.host.root.apply.self_check_state import SelfCheckQuery, SelfCheckState, read_state

LANE_TIMEOUT = 70
RECENT_ROTATIONS = 20


@dataclass(frozen=True)
class LaneQuery:
    credential: str
    socket: str


@dataclass(frozen=True)
class AgentQuery:
    units: tuple[str, ...]  # that should be active
    list_queues: GateCommand | None
    credential: str | None  # its listener's key, or its egress service's keys
    routines: list[RoutineQuery]


@dataclass(frozen=True)
class PageQuery:
    units: tuple[str, ...]
    credential: str | None


@dataclass(frozen=True)
class StatusRequest:
    manifest: str
    lanes: dict[str, LaneQuery]
    agents: dict[str, AgentQuery]
    renderer_socket: str
    self_checks: list[SelfCheckQuery]
    page: PageQuery | None


@dataclass(frozen=True)
class Usage:
    """Units of Gmail's quota. The read lane counts for the gates, and the send lane for itself."""

    last_minute: int
    total: int  # since the lane started
    agents: dict[str, int]  # in the last minute


@dataclass(frozen=True)
class LaneStatus:
    credential_sha256: str | None
    credential_mtime: float | None
    code: str | None  # None if the lane works
    problem: str | None
    gog_version: str | None = None
    usage: Usage | None = None


@dataclass(frozen=True)
class AgentStatus:
    paused: bool
    inactive_units: list[str]
    queues: GateReply
    key_problem: str | None
    routines: list[RoutineState]


@dataclass(frozen=True)
class PageStatus:
    inactive_units: list[str]
    key_problem: str | None
    credential_sha256: str | None


@dataclass(frozen=True)
class HostStatus:
    kit_version: str | None
    lanes: dict[str, LaneStatus]
    agents: dict[str, AgentStatus]
    rotations: list[dict[str, Any]]
    renderer_answers: bool
    self_checks: dict[str, SelfCheckState]  # by kind
    page: PageStatus | None


def read_status(request: StatusRequest) -> HostStatus:
    kit_version, paths = _manifest(Path(request.manifest))
    units = set(map(os.path.basename, paths))
    with ThreadPoolExecutor(4) as pool:
        lanes = pool.map(_lane, request.lanes.values())
        agents = pool.map(_agent, request.agents, request.agents.values())
        return HostStatus(
            kit_version,
            dict(zip(request.lanes, lanes, strict=True)),
            dict(zip(request.agents, agents, strict=True)),
            rotation_log.read()[-RECENT_ROTATIONS:],
            renderer_answers(request.renderer_socket),
            {x.kind: read_state(x, installed=x.timer in units) for x in request.self_checks},
            _page(request.page) if request.page else None,
        )


def _manifest(path: Path) -> tuple[str | None, list[str]]:
    """The kit's version, and the paths that it made."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads(path.read_bytes())
        return str(manifest["version"]), list(map(str, manifest["paths"]))
    return None, []


def _lane(query: LaneQuery) -> LaneStatus:
    """A lane runs on the credential that it loaded, so its answer says nothing of the one on disk."""
    sha256 = mtime = None
    with suppress(OSError):
        mtime = os.stat(query.credential).st_mtime
        if (plain := host_key.decrypt(query.credential)) is None:
            return LaneStatus(None, mtime, "undecryptable", _undecryptable(query.credential))
        sha256 = hashlib.sha256(plain).hexdigest()
    try:
        reply = LaneClient(query.socket, LANE_TIMEOUT).call("prove")
    except LaneError as error:
        return LaneStatus(sha256, mtime, "down", error.message)
    if sha256 is None:
        return LaneStatus(None, None, "undecryptable", _undecryptable(query.credential))
    proof = reply.result
    usage = Usage(**proof["usage"]) if "usage" in proof else None
    return LaneStatus(sha256, mtime, proof["code"], proof["problem"], reply.identity.gog_version, usage)


def _agent(name: str, query: AgentQuery) -> AgentStatus:
    inactive, key_problem = _units_and_key(query)
    queues = run_gate_command(query.list_queues) if query.list_queues else GateReply()
    return AgentStatus(pause.is_paused(name), inactive, queues, key_problem, read_routines(query.routines))


def _page(query: PageQuery) -> PageStatus:
    plain = host_key.decrypt(query.credential) if query.credential else None
    return PageStatus(*_units_and_key(query), hashlib.sha256(plain).hexdigest() if plain else None)


def _units_and_key(query: AgentQuery | PageQuery) -> tuple[list[str], str | None]:
    """The units that are not active, and what is wrong with the credential."""
    units = system.show_units(query.units, "ActiveState")
    inactive = [unit for unit, shown in units.items() if shown["ActiveState"] != "active"]
    key = query.credential
    # On a host that does not have the service yet, a missing key is no news.
    lost = key and (os.path.exists(key) or not inactive) and host_key.decrypt(key) is None
    return inactive, _undecryptable(key) if key and lost else None


def _undecryptable(path: str) -> str:
    cause = "The host was cloned, has a new machine id or lost its key, or the file is damaged."
    problem = f"cannot be decrypted. {cause}" if os.path.exists(path) else "is missing."
    return f"{path} {problem} Its service cannot start again. Run `sendless apply`."
