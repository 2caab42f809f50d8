"""The collector's output, which the controls read. It is a stored format: field names must not change."""

from dataclasses import dataclass, field
from typing import Any, Literal

from sendless.host.root.audit.basic_facts import Account as Account
from sendless.host.root.audit.basic_facts import Accounts as Accounts
from sendless.host.root.audit.basic_facts import Route as Route
from sendless.host.root.audit.basic_facts import SearchHit as SearchHit
from sendless.host.root.audit.basic_facts import SearchResult as SearchResult
from sendless.host.root.audit.basic_facts import StoreCheck as StoreCheck

FORMAT = 1

# The result of an attempt is one of these, or the name of an errno. Only DENIED counts as a refusal.
ALLOWED, DENIED, ABSENT = "allowed", "denied", "absent"
NO_SOCKET = "the kernel gives it no such socket"
NO_ECHO = "no echo"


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
class Node:
    kind: Literal["file", "directory", "link", "socket", "special"]
    owner: str
    group: str
    mode: int
    changed: float  # mtime
    acl: list[str]
    sha256: str | None = None


@dataclass
class VendoredLibraries:
    wheels: dict[str, str]  # file name -> digest
    files: int
    differences: list[str]


@dataclass
class Attempt:
    """One attempt to cross a boundary, made with the user's real uid and groups."""

    user: str
    view: str  # "login", or the unit whose namespaces were entered
    kind: str  # of target, such as "keyring"
    subject: str  # the lane, agent or build that the target belongs to
    action: str
    target: str
    result: str

    @property
    def is_hidden(self) -> bool:
        """A unit's sandbox hides some paths altogether. The attempt is also made from outside the unit."""
        return self.view != "login" and self.result == ABSENT


@dataclass
class Unit:
    properties: dict[str, str]  # from `systemctl show`
    exposure: float | None = None  # from `systemd-analyze security`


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
class SmtpAttempt:
    """A connection to the host's own loopback, by a user and then by root."""

    user: str
    view: str
    address: str
    port: int
    result: str
    root: str  # root's result

    @property
    def verdict(self) -> str:
        """The kit rejects with "admin-prohibited". ECONNREFUSED means that the packet reached the port."""
        reached = ("connected", "ECONNREFUSED")
        if self.result in reached:
            return ALLOWED
        return DENIED if self.result in ("EHOSTUNREACH", "EACCES") and self.root in reached else self.result


@dataclass
class IpAttempt:
    """A connection or a datagram to an address of the host's own, by a user and then by root."""

    user: str
    view: str
    kind: str  # "gateway", "egress", "as-audit", "listener", "dns", "ping" or "page"
    subject: str  # the agent whose gateway or egress service it is
    target: str
    result: str
    root: str  # root's result

    @property
    def verdict(self) -> str:
        """As for SMTP. The sender of a rejected datagram gets EPERM."""
        reached = ("connected", "sent", "ECONNREFUSED")
        if self.result in reached:
            return ALLOWED
        rejections = ("EHOSTUNREACH", "EACCES", "EPERM", NO_ECHO)
        is_rejected = self.result in rejections and self.root in (*reached, NO_SOCKET)
        return DENIED if is_rejected or self.result == NO_SOCKET else self.result

    def is_to_service_of(self, agent: str) -> bool:
        return self.kind in ("gateway", "egress") and self.subject == agent


@dataclass
class ProbeAnswer:
    status: int | None  # None if there was no answer
    reason: str | None


@dataclass
class Firewall:
    table: list[dict[str, Any]] | None  # as `nft --json` lists it
    knocks: list[SmtpAttempt]
    mailer_ports: dict[str, list[int]]  # program -> the TCP ports on which it listens
    detours: list[str]  # NAT rules that lead to an SMTP port


@dataclass
class BuildProbe:
    sha256: str | None
    observed: dict[str, Any] | None  # its responses to the probes, or None if it was not run


@dataclass
class LogCheck:
    """An activity log, checked from its first entry to its last."""

    entries: int
    head: dict[str, Any] | None
    problem: str | None
    since: str | None  # what became of the head in an earlier report: "found" or "expired"
    asked: str | None = None  # the hash of that head


@dataclass
class JournalCheck:
    """An activity log, held against the journal's copy."""

    problem: str | None = None
    unchecked: str | None = None  # why they could not be compared
    # The first and the last entry on which they agree. A log starts from 0.
    first: int = 0
    through: int = 0
    missing: int = 0  # the log's later entries that the journal lacks
    warnings: list[str] = field(default_factory=list)


@dataclass
class Listener:
    listens: str  # Listen=, from `systemctl show`
    allows: str  # IPAddressAllow=
    certificate: str  # the stored one, in PEM. Its key stays on the host.
    keeps_only_a_hash: bool
    # From a connection to the host's own address, unless `failure` says why there was none.
    failure: str | None = None
    protocol: str | None = None
    served: str | None = None  # the certificate that it presented
    answers: list[str] = field(default_factory=list)  # raw responses to requests with no token or a wrong one


@dataclass
class PageAnswer:
    """Without its body, in which a broken page could show mail."""

    status: int
    headers: dict[str, str]  # by their names in lower case. A cookie's value is withheld.
    accounts: list[str]  # those of the mailboxes that it names


@dataclass
class Page:
    listener: Listener
    answers: dict[str, PageAnswer] = field(default_factory=dict)  # by probe
    old_protocol: str | None = None  # what it spoke to a client that has no TLS 1.3


@dataclass
class Passkey:
    id: str
    owner: str
    invited_by: str
    created: str
    last_used: str


@dataclass
class Invitation:
    owner: str
    invited_by: str
    expires: str
    made: str = ""  # which only root's record has


@dataclass
class Passkeys:
    """What the page's store holds, and what root recorded."""

    enrolled: list[Passkey]
    open: list[Invitation]
    recorded: list[Invitation]
    removed: list[str]  # the ids of passkeys


@dataclass
class RendererCall:
    """The process that served one of the audit's calls."""

    pid: int
    cpu_seconds: int | None  # its hard limits, or None where it has none
    memory_bytes: int | None
    refused: dict[str, bool]  # what it tried from under its system call filter
    ended: bool  # once it had answered


@dataclass
class Renderer:
    pid: int  # of the server
    attempts: list[Attempt]
    calls: list[RendererCall]


@dataclass
class LiveResponse:
    """What a lane or OpenClaw returned, or why the call failed."""

    value: Any = None
    failure: str | None = None
    reason: str = ""


@dataclass
class HostFacts:
    format: int
    kit_version: str
    host: str
    brief: str  # the digest of the scope
    depth: str
    time: str
    machine: Machine
    errors: dict[str, str] = field(default_factory=dict)  # by section
    accounts: Accounts | None = None
    nodes: dict[str, Node] | None = None
    vendor: VendoredLibraries | None = None
    units: dict[str, Unit] | None = None
    processes: list[Process] | None = None
    gateways: dict[str, Gateway] | None = None
    attempts: list[Attempt] | None = None
    firewall: Firewall | None = None
    ip_attempts: list[IpAttempt] | None = None
    socket_attempts: list[Attempt] | None = None
    egress_answers: dict[str, dict[str, ProbeAnswer]] | None = None  # by agent and probe
    builds: dict[str, BuildProbe] | None = None
    reach: dict[str, SearchResult] | None = None  # by agent's user
    approver_routes: list[Route] | None = None
    logs: dict[str, LogCheck] | None = None
    journals: dict[str, JournalCheck] | None = None
    stores: dict[str, StoreCheck] | None = None  # by path
    listeners: dict[str, Listener] | None = None
    renderer: Renderer | None = None
    page_attempts: list[IpAttempt] | None = None
    page: Page | None = None
    passkeys: Passkeys | None = None
    openclaw: dict[str, str] | None = None  # each of the kit's copies, with its digest
    live: dict[str, dict[str, LiveResponse]] | None = None
