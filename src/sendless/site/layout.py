"""Where everything lives on a host, and what it is called.

Only the names that several parts of the kit need are here. The rest are in each service's declaration.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from sendless.errors import BadInput, suggest
from sendless.host.common import approvers, hash_chain, routine_runs
from sendless.host.common.lane_config import Build
from sendless.host.common.operations import BUILD_KINDS, BuildKind, LaneKind, kit_profile
from sendless.host.common.stores import Store
from sendless.host.gate.store import activity_log, approvals, ledger
from sendless.host.send import ledger as send_ledger
from sendless.site import model, network, page, supervision
from sendless.site.remote import Remote
from sendless.site.values import quoted

ETC = "/etc/sendless"
OPT = "/opt/sendless"
RUN = "/run/sendless"
UNITS = "/etc/systemd/system"
LANE_HOMES = "/var/lib/sendless"
GATE_STATES = "/var/lib/sendless-gate"
SEND_LEDGERS = "/var/lib/sendless-send"
AGENT_FILES = "/var/lib/sendless-files"
CREDENTIALS = f"{ETC}/credentials"
LISTENERS = f"{ETC}/listeners"
APT_HOOK = "/etc/apt/apt.conf.d/90sendless"

BIN = f"{OPT}/bin"
OPENCLAW_COMMAND = f"{BIN}/sendless-openclaw"
LIB = f"{OPT}/lib"  # the modules that the installed programs import
WHEELS = f"{OPT}/wheels"
VENDOR = f"{OPT}/vendor"  # the wheels, unpacked
GOG = f"{OPT}/gog"
GOG_SEND = f"{OPT}/gog-send"
RELAY = f"{BIN}/sendless-mcp"
GATE = f"{BIN}/sendless-gate"
REVIEW = f"{BIN}/sendless-review"
RENDERER_SOCKET = f"{RUN}/renderer.sock"
MANIFEST = f"{ETC}/kit.json"

# Everything in these is the kit's own, so anything that no role describes does not belong.
TREES = (ETC, OPT)
UNIT_GLOBS = tuple(
    f"{folder}/sendless-*"
    for folder in (UNITS, f"{UNITS}.control", "/run/systemd/system", "/run/systemd/system.control")
)

GOG_GROUP = "sendless-gog"
GOG_SEND_GROUP = "sendless-gogsend"
RENDERER_GROUP = "sendless-renderer-callers"
NOLOGIN = "/usr/sbin/nologin"
AGENT_PATH = "/usr/local/bin:/usr/bin:/bin"

RENDERER_USER = "sendless-renderer"
RENDERER_UNIT = "sendless-renderer.service"

FIREWALL_UNIT = "sendless-firewall.service"
FIREWALL_RULES = f"{ETC}/firewall.nft"
FIREWALL_TABLE = "sendless"
SELF_CHECK = "sendless-self-check@"  # how the names of its units begin
SELF_CHECK_CONFIG = f"{ETC}/self-check.json"
SMTP_PORTS = network.SMTP_PORTS
EGRESS_PORT = network.EGRESS_PORT
METADATA_IPV4 = ("169.254.169.254", "169.254.170.2", "100.100.100.200")
METADATA_IPV6 = ("fd00:ec2::254", "fd20:ce::254")


class _Name:
    """A read-only attribute: a format string that is filled in from the other attributes of `self`."""

    def __init__(self, template: str) -> None:
        self._template = template

    def __get__(self, instance: object, owner: type) -> str:
        return self._template.format(self=instance)


@dataclass(frozen=True)
class Lane:
    mailbox: str
    kind: LaneKind
    account: str

    name = _Name("{self.mailbox}-{self.kind}")
    user = _Name("sendless-{self.name}")
    home = _Name(LANE_HOMES + "/{self.mailbox}/{self.kind}")
    keyring = _Name("{self.home}/data/keyring")
    etc = _Name(ETC + "/lanes/{self.name}")
    config = _Name("{self.etc}/lane.json")
    credential = _Name(CREDENTIALS + "/{self.name}.cred")
    service = _Name("sendless-lane@{self.name}.service")
    socket_unit = _Name("sendless-lane@{self.name}.socket")
    socket = _Name(RUN + "/lanes/{self.name}.sock")
    # Where a mailbox has a draft lane and a send lane, they exclude each other by this file.
    lock = _Name(LANE_HOMES + "/{self.mailbox}/drafts.lock")

    @property
    def socket_group(self) -> str:
        """Its members, who may connect, are the mailbox's gates or, for a send lane, its approvers."""
        return f"sendless-{self.mailbox}-{'senders' if self.kind == 'send' else 'gates'}"

    @property
    def ledger(self) -> str | None:
        return f"{SEND_LEDGERS}/{self.mailbox}" if self.kind == "send" else None

    @property
    def stores(self) -> tuple[Store, ...]:
        folder, schema = self.ledger, send_ledger.SCHEMA
        return (Store(self.name, self.user, self.service, folder, schema, schema.file),) if folder else ()

    @property
    def gog_groups(self) -> tuple[str, ...]:
        """Every lane enrols with a build in GOG. The send build is for the send lane alone."""
        return (GOG_GROUP, GOG_SEND_GROUP) if self.kind == "send" else (GOG_GROUP,)


@dataclass(frozen=True)
class Listener:
    """The HTTPS port of an agent that runs on another machine."""

    agent: str
    settings: Remote

    socket_unit = _Name("sendless-listener@{self.agent}.socket")
    credential = _Name(CREDENTIALS + "/{self.agent}.tls.cred")
    bearer = _Name(LISTENERS + "/{self.agent}.json")  # Holds the hash of the agent's token.


@dataclass(frozen=True)
class Egress:
    """A closed agent's only way out."""

    agent: str

    user = _Name("sendless-{self.agent}-egress")
    service = _Name("sendless-egress@{self.agent}.service")
    socket_unit = _Name("sendless-egress@{self.agent}.socket")
    config = _Name(ETC + "/agents/{self.agent}/egress.json")
    credential = _Name(CREDENTIALS + "/{self.agent}.keys.cred")
    authority = _Name("{self.address}:" + str(EGRESS_PORT))
    url = _Name("http://{self.authority}")
    # On which it tells the agent's gate what it refused.
    gate_socket = _Name(RUN + "/refusals/{self.agent}.sock")
    gate_socket_unit = _Name("sendless-refusals@{self.agent}.socket")
    # Its second unit, which writes notices to the owner's chat.
    notices_service = _Name("sendless-chat-notices@{self.agent}.service")
    notices_socket = _Name(RUN + "/chat-notices/{self.agent}.sock")

    @property
    def address(self) -> str:
        """A loopback address that follows from the agent's name, so that no site has to choose a port."""
        return "127." + ".".join(
            str(1 + byte % 254) for byte in hashlib.sha256(self.agent.encode()).digest()[:3]
        )


@dataclass(frozen=True)
class Routine:
    """One of an agent's `schedules`, or its `schedule`."""

    settings: supervision.Routine
    unit: str  # without its type
    config: str
    delivers: bool  # its result, to the owner's chat

    service = _Name("{self.unit}.service")
    timer = _Name("{self.unit}.timer")
    record = _Name(routine_runs.FOLDER + "/{self.unit}.json")


@dataclass(frozen=True)
class Agent:
    name: str
    settings: model.Agent
    lanes: tuple[Lane, ...]  # those that its gate may call
    send_lanes: tuple[str, ...] = ()  # its mailboxes that have one
    page_url: str | None = None  # if it has owners

    etc = _Name(ETC + "/agents/{self.name}")
    outbox = _Name(AGENT_FILES + "/{self.name}/outbox")
    downloads = _Name(AGENT_FILES + "/{self.name}/downloads")
    gate_user = _Name("sendless-{self.name}-gate")
    gate_config = _Name("{self.etc}/gate.json")
    gate_state = _Name(GATE_STATES + "/{self.name}")
    activity_log = _Name("{self.gate_state}/" + hash_chain.FILE)
    gate_service = _Name("sendless-gate@{self.name}.service")
    gate_socket_unit = _Name("sendless-gate@{self.name}.socket")
    # Named after the user, so that the relay finds it with no argument.
    gate_socket = _Name(RUN + "/gates/{self.user}.sock")
    review_group = _Name("sendless-{self.name}-review")
    review_socket = _Name(RUN + "/review/{self.name}.sock")
    activity_service = _Name("sendless-activity@{self.name}.service")
    activity_socket = _Name(RUN + "/activity/{self.name}.sock")
    notify_user = _Name("sendless-{self.name}-notify")
    notify_service = _Name("sendless-notify@{self.name}.service")
    notify_socket = _Name(RUN + "/notify/{self.name}.sock")
    openclaw_service = _Name("sendless-openclaw@{self.name}.service")
    openclaw_config = _Name("{self.etc}/openclaw.json")
    # Root-only. Holds OPENCLAW_GATEWAY_TOKEN, which is made on the host.
    gateway_env = _Name(CREDENTIALS + "/{self.name}.gateway.env")
    # Root-only. Holds the gateway's keys from Vault, and a placeholder for each that the egress service has.
    secrets_env = _Name(CREDENTIALS + "/{self.name}.secrets.env")

    @property
    def user(self) -> str:
        return self.settings.user

    @property
    def tools(self) -> tuple[str, ...]:
        from sendless.host.gate.tools.catalog import offered  # It imports most of the gate.

        kinds = {lane.kind for lane in self.lanes}
        return offered(self.settings, {*kinds, "send"} if self.send_lanes else kinds)

    @property
    def stores(self) -> tuple[Store, ...]:
        return tuple(
            Store(self.name, self.gate_user, self.gate_service, self.gate_state, schema, hash_chain.FILE)
            for schema in (ledger.SCHEMA, approvals.SCHEMA, activity_log.SCHEMA)
        )

    @property
    def listener(self) -> Listener | None:
        return Listener(self.name, self.settings.remote) if self.settings.remote else None

    @property
    def egress(self) -> Egress | None:
        needed = self.settings.openclaw or self.settings.allow_hosts
        return Egress(self.name) if self.settings.is_closed and needed else None

    @property
    def chat_socket(self) -> str | None:
        """It takes notices for the owner's chat."""
        return self.egress.notices_socket if self.egress and self.settings.notify_chat else None

    @property
    def routines(self) -> tuple[Routine, ...]:
        found = [
            Routine(x, f"sendless-routine@{self.name}-{x.slug}", f"{self.etc}/routine-{x.slug}.json", True)
            for x in self.settings.schedules
        ]
        if schedule := self.settings.schedule:
            unnamed = supervision.Routine.model_construct(name="schedule", **dict(schedule))
            found.append(
                Routine(unnamed, f"sendless-schedule@{self.name}", f"{self.etc}/schedule.json", False)
            )
        return tuple(found)

    @property
    def approvers(self) -> tuple[str, ...]:
        """Its approvers' logins."""
        return self.settings.approvers

    @property
    def deciders(self) -> tuple[str, ...]:
        """Those and its owners, as the gate and the send lane know them."""
        return (*self.approvers, *approvers.of_owners(self.settings.owners))


@dataclass(frozen=True)
class Page:
    """A host's page for owners."""

    settings: page.Page
    agents: tuple[Agent, ...]  # those that have owners

    user = approvers.PAGE_USER
    program = f"{BIN}/sendless-page"
    service = "sendless-page.service"
    socket_unit = "sendless-page.socket"
    config = f"{ETC}/page.json"
    credential = f"{CREDENTIALS}/page.cred"
    state = "/var/lib/sendless-page"
    helper_service = "sendless-page-helper.service"
    helper_socket = f"{RUN}/page-helper.sock"


@dataclass(frozen=True)
class Platform:
    """The facts about a host that its files depend on."""

    arch: str  # as `uname -m` has it
    python: str  # such as "3.11"
    homes: dict[str, str]  # of the agents' users that already exist


UNKNOWN_PLATFORM = Platform("", "", {})  # Enough to name a host's services, though not to render their files.


@dataclass(frozen=True)
class Target:
    """One host of a site, and all that belongs on it."""

    site: model.Site
    name: str
    platform: Platform = UNKNOWN_PLATFORM

    @property
    def settings(self) -> model.Host:
        return self.site.hosts[self.name]

    @cached_property
    def agents(self) -> tuple[Agent, ...]:
        return agents_on(self.site, self.name)

    @cached_property
    def lanes(self) -> tuple[Lane, ...]:
        return lanes_on(self.site, self.name)

    @property
    def page(self) -> Page | None:
        owned = tuple(agent for agent in self.agents if agent.settings.owners)
        return Page(self.settings.page, owned) if self.settings.page else None

    @property
    def stores(self) -> list[Store]:
        return [store for owners in (self.agents, self.lanes) for owner in owners for store in owner.stores]

    @cached_property
    def builds(self) -> dict[BuildKind, Build]:
        needed = {self.site.gog.kind_for(self.platform.arch, job) for job in jobs_on(self.site, self.name)}
        return {kind: self._build(kind) for kind in BUILD_KINDS if kind in needed}

    def build_for(self, job: BuildKind) -> Build:
        """The build that a kind of lane runs, or that enrols."""
        return self.builds[self.site.gog.kind_for(self.platform.arch, job)]

    def home(self, agent: Agent) -> str:
        return self.platform.homes.get(agent.user, f"/home/{agent.user}")

    def pin(self, kind: BuildKind) -> model.Pin:
        for arch, pins in self.site.gog.builds.items():
            if arch == self.platform.arch and kind in pins:
                return pins[kind]
        raise BadInput(
            f"gog.builds.{self.platform.arch}.{kind}",
            f"{self.name} is {self.platform.arch}, and no {kind} build is pinned for that architecture.",
            "Run `sendless profiles --out DIR` to see what to build, then `sendless pin DIR`.",
        )

    def _build(self, kind: BuildKind) -> Build:
        pin = self.pin(kind)
        digest = pin.binary_sha256 or pin.sha256
        # The digest is in the name, so a new build is installed next to the one in service.
        path = f"{GOG_SEND if kind == 'send' else GOG}/gog-{kind}-{digest[:12]}"
        return Build(kind, path, digest, self.site.gog.version, pin.profile or kit_profile(kind))


def jobs_on(site: model.Site, host: str) -> set[BuildKind]:
    """What a host needs gog for: enrolling, and each kind of lane."""
    return {"enrol", *(lane.kind for lane in lanes_on(site, host))}


def lanes_of(site: model.Site, mailbox: str) -> tuple[Lane, ...]:
    settings = site.mailboxes[mailbox]
    return tuple(Lane(mailbox, kind, settings.account) for kind in settings.lanes)


def lanes_on(site: model.Site, host: str) -> tuple[Lane, ...]:
    mailboxes = {mailbox for agent in site.hosts[host].agents for mailbox in site.agents[agent].mailboxes}
    return tuple(lane for mailbox in sorted(mailboxes) for lane in lanes_of(site, mailbox))


def agents_on(site: model.Site, host: str) -> tuple[Agent, ...]:
    def agent(name: str) -> Agent:
        settings = site.agents[name]
        lanes = [lane for mailbox in settings.mailboxes for lane in lanes_of(site, mailbox)]
        send_lanes = tuple(lane.mailbox for lane in lanes if lane.kind == "send")
        url = table.url if settings.owners and (table := site.hosts[host].page) else None
        return Agent(name, settings, tuple(lane for lane in lanes if lane.kind != "send"), send_lanes, url)

    return tuple(agent(name) for name in site.hosts[host].agents)


def named_agent(site: model.Site, name: str) -> tuple[str, Agent]:
    """Its host, and the agent."""
    agents = {agent.name: (host, agent) for host in site.hosts for agent in agents_on(site, host)}
    if name not in agents:
        raise BadInput("AGENT", f"{quoted(name)} is not an agent of this site.", suggest(name, agents))
    return agents[name]
