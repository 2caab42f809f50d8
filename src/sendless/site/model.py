"""The site file as typed values."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, StrictBool, model_validator

from sendless.host.common.operations import PER_LANE_BUILDS, BuildKind, LaneKind
from sendless.host.common.quota import UNITS_PER_MINUTE
from sendless.host.mail.addresses import canonicalize
from sendless.host.policy.model import Policy, StrictModel
from sendless.site import openclaw_pins, values
from sendless.site.mailroom import Mailroom
from sendless.site.network import Network
from sendless.site.page import Page
from sendless.site.remote import Remote
from sendless.site.supervision import SelfCheck, Supervision
from sendless.site.values import Distinct

FORMAT = 1
ARCHIVE_SUFFIXES = (".tar.gz", ".tgz")

Arch = Literal["x86_64", "aarch64"]
ARCHES: tuple[Arch, ...] = get_args(Arch)


class Vault(StrictModel):
    mount: values.VaultPath = "secret"


class Ssh(StrictModel):
    config: values.LocalPath | None = None


class Pin(StrictModel):
    source: values.Source  # an https URL, or an absolute path
    sha256: values.Digest  # of the file that `source` names
    binary_sha256: values.Digest | None = None  # of the program inside, where that file is a .tar.gz
    profile: str | None = None  # upstream's profile or "stock"; by default, the kit's own
    profile_sha256: values.Digest | None = None  # of the kit's profile at the time of pinning

    @property
    def is_url(self) -> bool:
        return self.source.startswith("https://")

    @property
    def location(self) -> str:
        """The source without a URL's query, which may be a signature."""
        return self.source.partition("?")[0] if self.is_url else self.source

    @property
    def is_archive(self) -> bool:
        return self.location.lower().endswith(ARCHIVE_SUFFIXES)


class Gog(StrictModel):
    version: values.Version
    builds: dict[Arch, dict[BuildKind, Pin]] = Field(default_factory=dict)

    def kind_for(self, arch: str, job: BuildKind) -> BuildKind:
        """The build that does a lane's work, or enrolling, whether or not it is pinned yet.

        A lane's own pin wins, since it is the narrower. A site with only such pins needs one for each lane.
        """
        pins = next((pins for each, pins in self.builds.items() if each == arch), {})
        per_lane = "mail" not in pins and any(kind in pins for kind in PER_LANE_BUILDS)
        return job if job == "send" or job in pins or per_lane else "mail"


class Mailbox(StrictModel):
    account: values.Account
    lanes: Annotated[tuple[LaneKind, ...], Distinct]
    client: values.VaultPath | None = None  # in place of sendless/<mailbox>/client
    clients: dict[LaneKind, values.VaultPath] = Field(default_factory=dict)  # a lane's own client
    catch_all: StrictBool = Field(False, description="A Workspace routing rule adds X-Gm-Original-To.")
    quota: int = Field(
        UNITS_PER_MINUTE, ge=2000, strict=True, description="Gmail's units a minute that each host may spend."
    )
    mailroom: Mailroom | None = Field(None, description="Labels and filters, for `sendless mailroom sync`.")

    @model_validator(mode="after")
    def _refuse_filter_on_primary_address(self) -> Self:
        for declared in self.mailroom.filters if self.mailroom else ():
            if canonicalize(declared.to) == canonicalize(self.account):
                raise ValueError(
                    f"A filter names {declared.to}, the mailbox's own address, and would take all its mail. "
                    "Name an alias or a plus-address."
                )
        return self


class OpenClaw(StrictModel):
    command: values.Command = Field(
        openclaw_pins.COMMAND, description="An OpenClaw that root owns. Without it, the kit installs its own."
    )
    settings: values.LocalPath | None = None
    port: Annotated[values.Port, Field(ge=1024)] = 18789
    secrets: Annotated[tuple[values.Variable, ...], Distinct] = ()  # their values are in Vault


class Agent(Policy, Supervision, Network):
    user: values.AgentUser
    mailboxes: Annotated[tuple[str, ...], Field(min_length=1), Distinct]
    tools: Literal["mail-only", "general"] = "mail-only"
    openclaw: OpenClaw | None = None
    remote: Remote | None = Field(None, description="For an agent on another machine.")

    @property
    def policy(self) -> Policy:
        """Without its other keys."""
        return Policy(**{key: getattr(self, key) for key in Policy.model_fields})

    @property
    def zone(self) -> str:
        """That of its owners."""
        return self.timezone or (self.hours.timezone if self.hours else "UTC")

    @property
    def is_closed(self) -> bool:
        return self.network == "closed" or (self.network is None and self.openclaw is not None)


class Host(StrictModel):
    address: values.Address
    agents: Annotated[tuple[str, ...], Distinct]
    user: values.Login | None = None
    port: values.Port | None = None
    key: values.LocalPath | None = None
    arch: Arch | None = None
    block_metadata: StrictBool = True
    self_check: SelfCheck = Field(default_factory=SelfCheck)
    page: Page | None = Field(None, description="Where the owners of its agents decide, from a browser.")


class Site(StrictModel):
    format: Literal[1]
    vault: Vault = Vault()
    ssh: Ssh = Ssh()
    gog: Gog
    mailboxes: dict[values.Name, Mailbox]
    agents: dict[values.Name, Agent]
    hosts: Annotated[dict[values.HostName, Host], Field(min_length=1)]
