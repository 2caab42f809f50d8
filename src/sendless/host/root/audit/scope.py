"""What the collector must examine on one host. The controller derives it from the site file alone."""

from dataclasses import dataclass, replace
from typing import Literal

from sendless.host.common.lane_config import Build
from sendless.host.common.stores import Store

# "quick" is the few checks that a host makes every few minutes, and "live" calls Google too.
Depth = Literal["quick", "full", "live"]


@dataclass(frozen=True)
class ListenerScope:
    unit: str
    address: str | None  # None for all of the host's addresses
    port: int
    credential: str
    token_hash_file: str


@dataclass(frozen=True)
class Probe:
    """A request that an egress service must refuse."""

    what: str
    reason: str
    method: str
    target: str
    body: str = ""
    length: int = 0  # to declare in place of the body's own


@dataclass(frozen=True)
class EgressScope:
    unit: str
    user: str
    address: str
    port: int
    credential: str
    refusals_socket: str
    gateway_keys: str  # the gateway's environment file
    placeholder: str  # is in each value there that stands for one of the service's keys
    probes: list[Probe]


@dataclass(frozen=True)
class AgentScope:
    name: str
    user: str
    gate_user: str
    gate_unit: str
    gate_config: str
    gate_socket: str
    review_socket: str | None
    notify_socket: str | None
    chat_socket: str | None
    activity_log: str
    log_retention_days: int
    listener: ListenerScope | None
    owned_paths: list[str]  # the folders in which it is meant to write
    is_closed: bool
    egress: EgressScope | None
    gateway_unit: str | None
    gateway_port: int | None
    openclaw_command: str | None
    openclaw_config: str | None
    public_strings: list[str]  # the strings in its OpenClaw config that are known not to be secrets


@dataclass(frozen=True)
class LaneScope:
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
class RendererScope:
    unit: str
    user: str
    socket: str
    hidden: list[str]  # patterns of the folders that it must not see


@dataclass(frozen=True)
class PageProbe:
    """A stranger's request to the page, and the status with which it must be turned away."""

    what: str
    status: int
    method: str
    target: str
    origin: str = ""
    body: str = ""


@dataclass(frozen=True)
class PageScope:
    unit: str
    socket_unit: str
    user: str
    url: str
    address: str | None  # None for all of the host's addresses
    port: int
    closed_ports: list[int]  # its own, and that of a proxy on the same host
    credential: str | None  # None behind a proxy
    store: str
    helper_unit: str
    own_sockets: list[str]  # the helper's and the activity readers', which are for its user alone
    decides_on: list[str]  # the gates' and send lanes' sockets that its user is meant to reach
    accounts: list[str]  # the mailboxes' addresses, which no stranger may be shown
    probes: list[PageProbe]


@dataclass(frozen=True)
class EarlierHead:
    """The last entry of an activity log in an earlier report."""

    seq: int
    hash: str
    time: str
    kept_from: str  # retention may have removed the entries before this time


@dataclass(frozen=True)
class Scope:
    host: str
    digest: str  # of all fields but `depth` and `earlier_heads`. It ties the evidence to the site.
    depth: Depth
    earlier_heads: dict[str, EarlierHead]  # by agent
    agents: list[AgentScope]
    lanes: list[LaneScope]
    stores: list[Store]
    services: dict[str, str]  # unit -> user, for each service that runs as neither root nor an agent
    renderer: RendererScope
    approvers: list[str]
    builds: dict[str, list[Build]]  # by architecture
    paths: list[str]  # all that the kit manages
    secret_paths: list[str]  # those of them that are never read
    trees: list[str]  # folders in which every file is the kit's
    units: list[str]
    agent_search_path: str  # PATH in the agents' units
    manifest: str
    wheels_dir: str
    vendor_dir: str
    openclaw_dir: str  # holds the kit's own copies of OpenClaw
    firewall_table: str
    smtp_ports: list[int]
    page: PageScope | None

    @property
    def service_users(self) -> list[str]:
        return list(dict.fromkeys(self.services.values()))

    @property
    def users(self) -> list[str]:
        return [*(agent.user for agent in self.agents), *self.service_users]

    @staticmethod
    def home_placeholder(user: str) -> str:
        """Only the host knows where a user's home is."""
        return f"/~{user}"

    def with_homes(self, homes: dict[str, str]) -> "Scope":
        """Replace each `home_placeholder` with the user's home on this host."""
        longest_first = sorted((agent.user for agent in self.agents), key=len, reverse=True)

        def expand(texts: list[str]) -> list[str]:
            for user in longest_first:
                home = homes.get(user, f"/home/{user}")
                texts = [text.replace(self.home_placeholder(user), home) for text in texts]
            return texts

        agents = [
            replace(agent, owned_paths=expand(agent.owned_paths), public_strings=expand(agent.public_strings))
            for agent in self.agents
        ]
        return replace(self, agents=agents, paths=expand(self.paths))
