"""The evidence, as the collector prints it and the controls read it. This is a stored format."""

from dataclasses import dataclass, field
from typing import Any, Literal

FORMAT = 1

# How a try ended: one of these, or the name of another errno. Only DENIED is a refusal.
ALLOWED, DENIED, ABSENT = "allowed", "denied", "absent"


@dataclass
class Machine:
    hostname: str
    system: str
    arch: str
    python: str
    homes: dict[str, str]
    kit_version: str | None
    paused: list[str]


@dataclass
class Account:
    name: str
    uid: int
    group: str
    groups: list[str]  # besides its own
    shell: str
    locked: bool
    namesakes: list[str]  # other accounts with the same uid
    grants: list[str]  # what sudo, doas or polkit let it do
    escapes: list[str]  # ways to run outside its unit


@dataclass
class Accounts:
    users: dict[str, Account]
    members: dict[str, list[str]]  # of the groups that the kit's users are in, or that bear its name
    passwordless: list[str]
    logins: dict[str, list[str]]  # SSH key fingerprint -> the accounts that accept it


@dataclass
class Node:
    kind: Literal["file", "directory", "link", "socket", "special"]
    owner: str
    group: str
    mode: int
    changed: float
    acl: list[str]
    sha256: str | None = None


@dataclass
class Vendor:
    wheels: dict[str, str]  # file name -> digest
    files: int
    differences: list[str]


@dataclass
class Attempt:
    """One try at a boundary, made with the user's real uid and groups."""

    user: str
    view: str  # "login", or the unit whose namespaces were entered
    kind: str  # of target, such as "keyring"
    subject: str  # the lane, agent or build that the target belongs to
    action: str
    target: str
    result: str


@dataclass
class Find:
    """Something within an agent's reach."""

    kind: str
    path: str
    detail: str = ""
    on_path: bool = False
    packaged_as: str | None = None  # where a distribution package puts these very bytes


@dataclass
class Reach:
    """What a search of the local disks found for one agent's user."""

    search_path: list[str]
    files: int = 0
    finds: list[Find] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)  # by kind, once a list is full
    unsearched: list[str] = field(default_factory=list)
    remote: list[str] = field(default_factory=list)  # network file systems, which are out of scope


@dataclass
class Unit:
    properties: dict[str, str]  # as `systemctl show` has them
    exposure: float | None = None


@dataclass
class Process:
    pid: int
    unit: str | None
    users: list[str]  # real, effective, saved and file-system, without repeats
    groups: list[str]
    program: str
    started: float
    capabilities: int
    no_new_privileges: bool
    host_network: bool


@dataclass
class Gateway:
    config_path: str | None  # from the running process's environment
    sha256: str | None  # of that file, as the process sees it
    config: dict[str, Any] | None  # with every string that might be a secret withheld


@dataclass
class Knock:
    """A connection to the host's own loopback, by a user and then by root."""

    user: str
    view: str
    address: str
    port: int
    result: str
    root: str

    @property
    def verdict(self) -> str:
        """The kit rejects as "prohibited". ECONNREFUSED is only a closed port, which the packet did reach."""
        through = ("connected", "ECONNREFUSED")
        if self.result in through:
            return ALLOWED
        return DENIED if self.result in ("EHOSTUNREACH", "EACCES") and self.root in through else self.result


@dataclass
class Firewall:
    table: list[dict[str, Any]] | None  # as `nft --json` lists it
    knocks: list[Knock]
    mailer_ports: dict[str, list[int]]  # program -> the TCP ports on which it listens
    detours: list[str]  # NAT rules that lead to an SMTP port


@dataclass
class BuildProbe:
    sha256: str | None
    observed: dict[str, Any] | None  # its answers to the probes, or None where it was not run


@dataclass
class Chain:
    """An activity log, checked from its first entry to its last."""

    entries: int
    head: dict[str, Any] | None
    problem: str | None
    since: str | None  # what became of the head in an earlier report: "found" or "expired"
    asked: str | None = None  # the hash of that head


@dataclass
class Listener:
    listens: str  # as `systemctl show` has it
    allows: str
    certificate: str  # the stored one, in PEM. Its key stays on the host.
    keeps_only_a_hash: bool
    # From a connection to the host's own address, unless `failure` says why there was none.
    failure: str | None = None
    protocol: str | None = None
    served: str | None = None
    answers: list[str] = field(default_factory=list)  # whole, to requests with no token or a wrong one


@dataclass
class Answer:
    """What a lane or OpenClaw said, or why it said nothing."""

    value: Any = None
    failure: str | None = None
    reason: str = ""


@dataclass
class Collected:
    format: int
    kit_version: str
    host: str
    brief: str  # its digest
    depth: str
    time: str
    machine: Machine
    errors: dict[str, str] = field(default_factory=dict)  # by section
    accounts: Accounts | None = None
    nodes: dict[str, Node] | None = None
    vendor: Vendor | None = None
    units: dict[str, Unit] | None = None
    processes: list[Process] | None = None
    gateways: dict[str, Gateway] | None = None
    attempts: list[Attempt] | None = None
    firewall: Firewall | None = None
    builds: dict[str, BuildProbe] | None = None
    reach: dict[str, Reach] | None = None
    logs: dict[str, Chain] | None = None
    listeners: dict[str, Listener] | None = None
    openclaw: dict[str, str] | None = None  # each of the kit's copies, with its digest
    live: dict[str, dict[str, Answer]] | None = None
