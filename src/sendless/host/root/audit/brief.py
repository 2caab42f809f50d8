"""What the collector is asked to look at. The controller works it out from the site file alone."""

from dataclasses import dataclass
from typing import Any, Literal

from sendless.host.common.lane_config import Build

# "quick" is the few checks that end an apply, and "live" adds those that call Google and OpenClaw.
Depth = Literal["quick", "full", "live"]


def home_of(user: str) -> str:
    """Stands for a user's home in a brief, since only the host knows where that is."""
    return f"/~{user}"


@dataclass(frozen=True)
class ListenerBrief:
    unit: str
    address: str | None  # None for all of the host's
    port: int
    credential: str
    bearer: str


@dataclass(frozen=True)
class AgentBrief:
    name: str
    user: str
    gate_user: str
    gate_socket: str
    own: list[str]  # the folders that it is meant to write in
    gateway: str | None  # its OpenClaw unit
    command: str | None
    config: str | None
    vocabulary: list[str]  # the strings of its config that are known to be no secret
    log: str
    review_socket: str | None
    listener: ListenerBrief | None

    @classmethod
    def load(cls, data: dict[str, Any]) -> "AgentBrief":
        return cls(**{**data, "listener": data["listener"] and ListenerBrief(**data["listener"])})


@dataclass(frozen=True)
class LaneBrief:
    name: str
    kind: str
    user: str
    home: str
    keyring: str
    credential: str
    service: str
    socket: str
    ledger: str | None


@dataclass(frozen=True)
class Brief:
    host: str
    digest: str  # of the rest, so that evidence can be matched to the site that asked for it
    depth: Depth
    agents: list[AgentBrief]
    lanes: list[LaneBrief]
    builds: dict[str, list[Build]]  # by architecture
    paths: list[str]  # all that the kit manages
    secret_paths: list[str]  # those of them that are never read
    trees: list[str]  # folders in which every file is the kit's
    units: list[str]
    path: str  # PATH in the agents' units
    manifest: str
    wheels: str
    vendor: str
    table: str
    ports: list[int]
    other_users: list[str]  # approvers, and those that run a notice
    openclaw: str  # the folder that holds the kit's own copies
    heads: dict[str, dict[str, Any]]  # of each agent's log, in an earlier report. Not in the digest.

    @property
    def users(self) -> list[str]:
        agents = [user for agent in self.agents for user in (agent.user, agent.gate_user)]
        return agents + [lane.user for lane in self.lanes]

    @classmethod
    def load(cls, data: dict[str, Any]) -> "Brief":
        parts: dict[str, Any] = {
            "agents": [AgentBrief.load(agent) for agent in data["agents"]],
            "lanes": [LaneBrief(**lane) for lane in data["lanes"]],
            "builds": {arch: [Build(**build) for build in builds] for arch, builds in data["builds"].items()},
        }
        return cls(**{**data, **parts})
