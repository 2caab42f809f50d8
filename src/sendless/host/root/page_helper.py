"""`sendless-page-helper`: what the page needs of root. It reports health and pauses, and never resumes."""

import json
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sendless.host.common import pause, rpc, systemd
from sendless.host.common.approvers import OWNER_PREFIX, PAGE_USER
from sendless.host.common.lane_client import LaneClient
from sendless.host.common.remote_call import from_json, reset_environment
from sendless.host.common.serving import serve_in_threads
from sendless.host.common.wire import Code, LaneError
from sendless.host.root.apply import rotation_log, system
from sendless.host.root.apply.pause_agent import PauseRequest, pause_agent
from sendless.host.root.apply.routines import RoutineQuery, read_routines
from sendless.host.root.apply.self_check_state import SelfCheckQuery, read_state

MAX_CONNECTIONS = 16
LANE_TIMEOUT_SECONDS = 50
PROOF_SECONDS = 60  # A lane's proof runs gog and calls Google, so it is reused for this long.


@dataclass(frozen=True)
class HelpedAgent:
    owners: list[str]
    units: dict[str, str]  # by the part that each is
    lanes: dict[str, str]  # the socket of each, by name
    routines: list[RoutineQuery]


@dataclass(frozen=True)
class HelperConfig:
    agents: dict[str, HelpedAgent]
    self_checks: list[SelfCheckQuery]
    unit_folder: str


class Helper:
    def __init__(self, config: HelperConfig) -> None:
        self._config, self._pausing, self._proving = config, threading.Lock(), threading.Lock()
        self._proofs: dict[str, tuple[float, str]] = {}

    def handle(self, operation: str, arguments: Mapping[str, Any], _uid: int) -> object:
        """An argument only selects among the names in the config."""
        name, owner = str(arguments.get("agent")), str(arguments.get("owner"))
        if not (agent := self._config.agents.get(name)) or owner not in agent.owners:
            raise LaneError(Code.DENIED, "That is not an owner of that agent.")
        try:
            if operation == "pause":
                with self._pausing:
                    request = PauseRequest(name, (), self._config.unit_folder, OWNER_PREFIX + owner)
                    return pause_agent(request).changed
            if operation == "health":
                return self._health(name, agent)
            if operation == "routines":
                return _routines(agent)
        except system.FAILURES as error:
            raise LaneError(Code.FAILED, system.describe_error(error)) from None
        raise LaneError(Code.UNSUPPORTED, "There is no such operation.")

    def _health(self, name: str, agent: HelpedAgent) -> dict[str, object]:
        with ThreadPoolExecutor() as pool:
            checks = pool.map(partial(read_state, installed=True), self._config.self_checks)
            routines = pool.submit(_routines, agent)
            shown = system.show_units(list(agent.units.values()), "ActiveState")
            pauses = [x for x in rotation_log.read() if (x.get("what"), x.get("name")) == ("pause", name)]
            return {
                "pause": pauses[-1] if pauses and pause.is_paused(name) else None,
                "units": {part: shown[unit]["ActiveState"] == "active" for part, unit in agent.units.items()},
                "lanes": {lane: self._proof(socket) for lane, socket in agent.lanes.items()},
                "routines": routines.result(),
                # Without the findings, which may concern somebody else's agent.
                "self_checks": [{"health": x.health, "time": x.last and x.last.time} for x in checks],
            }

    def _proof(self, socket: str) -> str:
        """A proof takes a second or two, so until one is in, the answer is "checking"."""
        with self._proving:
            until, code = self._proofs.get(socket, (0, ""))
            if time.monotonic() > until:
                self._proofs[socket] = until, code = time.monotonic() + PROOF_SECONDS, "checking"
                threading.Thread(target=self._prove, args=[socket], daemon=True).start()
        return code

    def _prove(self, socket: str) -> None:
        try:
            code = LaneClient(socket, LANE_TIMEOUT_SECONDS).call("prove").result["code"] or "ok"
        except LaneError:
            code = "down"
        self._proofs[socket] = time.monotonic() + PROOF_SECONDS, code


def _routines(agent: HelpedAgent) -> list[dict[str, object]]:
    return [vars(state) for state in read_routines(agent.routines)]


def main(argv: Sequence[str]) -> int:
    [path] = argv
    helper = Helper(from_json(HelperConfig, json.loads(Path(path).read_bytes())))
    listener = systemd.listening_socket()
    systemd.notify()
    reset_environment()
    serve_in_threads(
        listener, partial(rpc.serve_one, users=[PAGE_USER], handle=helper.handle), MAX_CONNECTIONS
    )
    return 1
