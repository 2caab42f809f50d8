"""Where everything lives on a host, and what it is called.

Only the names that several parts of the kit need are here. The rest are in each service's declaration.
"""

from dataclasses import dataclass
from functools import cached_property

from sendless.errors import BadInput, suggest
from sendless.host.common import hash_chain
from sendless.host.common.lane_config import Build
from sendless.host.common.operations import BUILD_KINDS, BuildKind, LaneKind, kit_profile
from sendless.host.gate.tools.catalog import offered
from sendless.site import model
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
MANIFEST = f"{ETC}/kit.json"

# Everything in these is the kit's own, so anything that no role describes does not belong.
TREES = (ETC, OPT)
UNIT_GLOBS = tuple(
    f"{folder}/sendless-*"
    for folder in (UNITS, f"{UNITS}.control", "/run/systemd/system", "/run/systemd/system.control")
)

GOG_GROUP = "sendless-gog"
GOG_SEND_GROUP = "sendless-gogsend"
NOLOGIN = "/usr/sbin/nologin"
AGENT_PATH = "/usr/local/bin:/usr/bin:/bin"

FIREWALL_UNIT = "sendless-firewall.service"
FIREWALL_RULES = f"{ETC}/firewall.nft"
FIREWALL_TABLE = "sendless"
SMTP_PORTS = (25, 465, 587, 2525)
METADATA_IPV4 = ("169.254.169.254", "169.254.170.2", "100.100.100.200")
METADATA_IPV6 = ("fd00:ec2::254", "fd20:ce::254")


@dataclass(frozen=True)
class Lane:
    mailbox: str
    kind: LaneKind
    account: str

    @property
    def name(self) -> str:
        return f"{self.mailbox}-{self.kind}"

    @property
    def user(self) -> str:
        return f"sendless-{self.name}"

    @property
    def home(self) -> str:
        return f"{LANE_HOMES}/{self.mailbox}/{self.kind}"

    @property
    def keyring(self) -> str:
        return f"{self.home}/data/keyring"

    @property
    def etc(self) -> str:
        return f"{ETC}/lanes/{self.name}"

    @property
    def config(self) -> str:
        return f"{self.etc}/lane.json"

    @property
    def credential(self) -> str:
        return f"{CREDENTIALS}/{self.name}.cred"

    @property
    def service(self) -> str:
        return f"sendless-lane@{self.name}.service"

    @property
    def socket_unit(self) -> str:
        return f"sendless-lane@{self.name}.socket"

    @property
    def socket(self) -> str:
        return f"{RUN}/lanes/{self.name}.sock"

    @property
    def socket_group(self) -> str:
        """Its members, who may connect, are the mailbox's gates or, for a send lane, its approvers."""
        return f"sendless-{self.mailbox}-{'senders' if self.kind == 'send' else 'gates'}"

    @property
    def ledger(self) -> str | None:
        return f"{SEND_LEDGERS}/{self.mailbox}" if self.kind == "send" else None

    @property
    def lock(self) -> str:
        """Where a mailbox has a draft lane and a send lane, they exclude each other by this file."""
        return f"{LANE_HOMES}/{self.mailbox}/drafts.lock"

    @property
    def gog_groups(self) -> tuple[str, ...]:
        """Every lane runs the enrol build. The send build is for the send lane alone."""
        return (GOG_GROUP, GOG_SEND_GROUP) if self.kind == "send" else (GOG_GROUP,)


@dataclass(frozen=True)
class Listener:
    """The HTTPS port of an agent that runs on another machine."""

    agent: str
    settings: Remote

    @property
    def socket_unit(self) -> str:
        return f"sendless-listener@{self.agent}.socket"

    @property
    def credential(self) -> str:
        return f"{CREDENTIALS}/{self.agent}.tls.cred"

    @property
    def bearer(self) -> str:
        """Holds the hash of the agent's token."""
        return f"{LISTENERS}/{self.agent}.json"


@dataclass(frozen=True)
class Agent:
    name: str
    settings: model.Agent
    lanes: tuple[Lane, ...]  # those that its gate may call
    send_lanes: tuple[str, ...] = ()  # its mailboxes that have one

    @property
    def user(self) -> str:
        return self.settings.user

    @property
    def tools(self) -> tuple[str, ...]:
        kinds = {lane.kind for lane in self.lanes}
        return offered(self.settings, {*kinds, "send"} if self.send_lanes else kinds)

    @property
    def etc(self) -> str:
        return f"{ETC}/agents/{self.name}"

    @property
    def outbox(self) -> str:
        return f"{AGENT_FILES}/{self.name}/outbox"

    @property
    def downloads(self) -> str:
        return f"{AGENT_FILES}/{self.name}/downloads"

    @property
    def gate_user(self) -> str:
        return f"sendless-{self.name}-gate"

    @property
    def gate_config(self) -> str:
        return f"{self.etc}/gate.json"

    @property
    def gate_state(self) -> str:
        return f"{GATE_STATES}/{self.name}"

    @property
    def activity_log(self) -> str:
        return f"{self.gate_state}/{hash_chain.FILE}"

    @property
    def gate_service(self) -> str:
        return f"sendless-gate@{self.name}.service"

    @property
    def gate_socket_unit(self) -> str:
        return f"sendless-gate@{self.name}.socket"

    @property
    def listener(self) -> Listener | None:
        return Listener(self.name, self.settings.remote) if self.settings.remote else None

    @property
    def gate_socket(self) -> str:
        """Named after the user, so that the relay finds it with no argument."""
        return f"{RUN}/gates/{self.user}.sock"

    @property
    def approvers(self) -> tuple[str, ...]:
        return self.settings.approvers

    @property
    def review_group(self) -> str:
        return f"sendless-{self.name}-review"

    @property
    def review_socket(self) -> str:
        return f"{RUN}/review/{self.name}.sock"

    @property
    def notify_user(self) -> str:
        return f"sendless-{self.name}-notify"

    @property
    def notify_service(self) -> str:
        return f"sendless-notify@{self.name}.service"

    @property
    def notify_socket(self) -> str:
        return f"{RUN}/notify/{self.name}.sock"

    @property
    def schedule_service(self) -> str:
        return f"sendless-schedule@{self.name}.service"

    @property
    def openclaw_service(self) -> str:
        return f"sendless-openclaw@{self.name}.service"

    @property
    def openclaw_config(self) -> str:
        return f"{self.etc}/openclaw.json"

    @property
    def gateway_env(self) -> str:
        """Root-only. Holds OPENCLAW_GATEWAY_TOKEN, which is made on the host."""
        return f"{CREDENTIALS}/{self.name}.gateway.env"

    @property
    def secrets_env(self) -> str:
        """Root-only. Holds the model and channel keys from Vault."""
        return f"{CREDENTIALS}/{self.name}.secrets.env"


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

    @cached_property
    def builds(self) -> dict[BuildKind, Build]:
        needed = {"enrol", *(lane.kind for lane in self.lanes)}
        return {kind: self._build(kind) for kind in BUILD_KINDS if kind in needed}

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
        return Agent(name, settings, tuple(lane for lane in lanes if lane.kind != "send"), send_lanes)

    return tuple(agent(name) for name in site.hosts[host].agents)


def named_agent(site: model.Site, name: str) -> tuple[str, Agent]:
    """Its host, and the agent."""
    agents = {agent.name: (host, agent) for host in site.hosts for agent in agents_on(site, host)}
    if name not in agents:
        raise BadInput("AGENT", f"{quoted(name)} is not an agent of this site.", suggest(name, agents))
    return agents[name]
