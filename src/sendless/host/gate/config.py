"""The model of a gate's gate.json."""

from sendless.host.common.lane_config import LaneConfig
from sendless.host.common.operations import LaneKind
from sendless.host.policy.model import Policy, StrictModel

# The FileDescriptorName of each further socket that systemd may pass.
HTTPS_SOCKET = "https"
REVIEW_SOCKET = "review"
REFUSALS_SOCKET = "refusals"
TLS_CREDENTIAL = "tls"  # the key and then the chain, in PEM

MCP_PATH = "/mcp"
UPLOADS_PATH = "/uploads"
DOWNLOADS_PATH = "/downloads"

# Environment variables on a remote agent's machine, named in tool descriptions and by `sendless connect`.
TOKEN_VARIABLE = "SENDLESS_TOKEN"
CERTIFICATE_VARIABLE = "SENDLESS_CERT"


class RemoteConfig(StrictModel):
    url: str  # scheme, name and port, as the agent reaches them
    bearer: str  # the file that holds the token's hash


class Review(StrictModel):
    approvers: tuple[str, ...] = ()
    expiry: int = 24 * 3600  # seconds
    send_lanes: tuple[str, ...] = ()  # the mailboxes that have a send lane
    notify_socket: str | None = None
    chat_socket: str | None = None  # for notices to the owner's chat


class LaneAddress(StrictModel):
    socket: str
    expected: LaneConfig


class Mailbox(StrictModel):
    account: str
    lanes: dict[LaneKind, LaneAddress]
    catch_all: bool = False
    others: tuple[str, ...] = ()  # the identities of the other agents that share it


class GateConfig(StrictModel):
    agent: str
    user: str  # the agent's Unix user, the only one that may connect besides root
    state: str
    outbox: str
    downloads: str
    renderer: str  # its socket
    journal: str | None = None  # journald's socket
    mailboxes: dict[str, Mailbox]
    policy: Policy
    remote: RemoteConfig | None = None
    review: Review = Review()
    scheduled: bool = False
    closed: bool = False  # the agent's network
    egress_user: str | None = None  # that may report refusals
