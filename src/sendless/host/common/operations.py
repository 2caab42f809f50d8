"""The table of operations that each lane may run.

The gog safety profiles, the OAuth scopes and the commands that the probe expects all derive from it. A new
command here changes a profile, and every user then has to build gog again.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

LaneKind = Literal["read", "draft", "organize", "send"]
BuildKind = Literal["mail", "enrol", "read", "draft", "organize", "send"]
LANE_KINDS: tuple[LaneKind, ...] = get_args(LaneKind)
BUILD_KINDS: tuple[BuildKind, ...] = get_args(BuildKind)
# The mail build does the work of all of these. A site may pin them in its place.
PER_LANE_BUILDS: tuple[BuildKind, ...] = ("enrol", "read", "draft", "organize")

OLDEST_GOG = (0, 34, 1)

READONLY = "https://www.googleapis.com/auth/gmail.readonly"
COMPOSE = "https://www.googleapis.com/auth/gmail.compose"
MODIFY = "https://www.googleapis.com/auth/gmail.modify"
# These only identify the account. gog requests them with every consent, so an imported token has them.
IDENTITY_SCOPES = ("openid", "email", "https://www.googleapis.com/auth/userinfo.email")

SCOPES: dict[LaneKind, tuple[str, ...]] = {
    "read": (READONLY,),
    "draft": (READONLY, COMPOSE),
    "organize": (MODIFY,),
    "send": (READONLY, COMPOSE),
}

WHY_TOKENS_END = (
    "Google does not say why. It ends a token when access is revoked, when the account's password changes, "
    "when the OAuth app is in Testing and 7 days have passed, after six months unused, and when the client "
    "has been given over 100 for the account."
)

# The upstream profile that each build may have instead of the kit's. "stock" means no profile.
STOCK = "stock"
UPSTREAM_PROFILES: dict[BuildKind, str] = {
    "read": "readonly",
    "draft": "agent-safe",
    "organize": "agent-safe",
    "send": STOCK,
}


@dataclass(frozen=True)
class Operation:
    command: str  # empty if the lane does not run gog for it
    lanes: tuple[LaneKind, ...]
    writes: bool = False


OPERATIONS = {
    "read": Operation("", ("read",)),
    "list_labels": Operation("gmail.labels.list", LANE_KINDS),
    "search": Operation("gmail.messages.search", ("send",)),
    "get_message": Operation("gmail.get", ("draft", "send")),
    "list_filters": Operation("gmail.settings.filters.list", ("read",)),
    "get_auto_forwarding": Operation("gmail.settings.autoforward.get", ("read",)),
    "get_vacation": Operation("gmail.settings.vacation.get", ("read",)),
    "list_drafts": Operation("gmail.drafts.list", ("draft",)),
    "get_draft": Operation("gmail.drafts.get", ("draft", "send")),
    "create_draft": Operation("gmail.drafts.create", ("draft",), writes=True),
    "update_draft": Operation("gmail.drafts.update", ("draft",), writes=True),
    "create_label": Operation("gmail.labels.create", ("organize",), writes=True),
    "modify_message": Operation("gmail.messages.modify", ("organize",), writes=True),
    "modify_thread": Operation("gmail.thread.modify", ("organize",), writes=True),
    "send_draft": Operation("gmail.drafts.send", ("send",), writes=True),
}

# `auth.list` prints no secret. It is how a lane learns which scopes Google really granted.
ENROL_COMMANDS = ("auth.credentials.set", "auth.tokens.import", "auth.list")
PROBE_COMMANDS = ("schema", "version")
# No operation runs these. They are in the released read profile, and removing them would change its digest.
UNUSED_READ_COMMANDS = (
    "gmail.attachment",
    "gmail.get",
    "gmail.messages.search",
    "gmail.settings.forwarding.list",
    "gmail.settings.sendas.list",
    "gmail.thread.get",
)


def is_write(operation: str) -> bool:
    return operation in OPERATIONS and OPERATIONS[operation].writes


def kit_profile(kind: BuildKind) -> str:
    """The name baked into a build of the kit's own profile."""
    return f"sendless-{kind}"


def does_job(kind: BuildKind, job: BuildKind) -> bool:
    """Whether a build of this kind is for a job: enrolling, or the work of one kind of lane."""
    return kind == job or (kind == "mail" and job in PER_LANE_BUILDS)


def commands_of(job: BuildKind) -> tuple[str, ...]:
    """The leaf commands that a job runs. For "mail", those of every job but sending."""
    if job == "mail":
        return tuple(sorted({command for each in PER_LANE_BUILDS for command in commands_of(each)}))
    if job == "enrol":
        return ENROL_COMMANDS
    return tuple(sorted(each.command for each in OPERATIONS.values() if each.command and job in each.lanes))


def allowed_commands(kind: BuildKind) -> tuple[str, ...]:
    """Every leaf command in the kit's own profile for this build."""
    unused = UNUSED_READ_COMMANDS if kind == "read" else ()
    return tuple(sorted({*PROBE_COMMANDS, *commands_of(kind), *unused}))


def scope_problem(kind: LaneKind, granted: Collection[str]) -> str | None:
    """Describes how a grant differs from the lane's scopes. None if they match."""
    if missing := set(SCOPES[kind]) - set(granted):
        return f"The grant lacks {', '.join(sorted(missing))}, which the {kind} lane needs."
    if extra := set(granted) - {*SCOPES[kind], *IDENTITY_SCOPES}:
        return f"The grant includes {', '.join(sorted(extra))}, which the {kind} lane must not hold."
    return None


def gog_flags(kind: LaneKind) -> tuple[str, ...]:
    """The flags of every gog call on this lane: the output format, and gog's own safety guards."""
    guards = {"read": ("--readonly", "--gmail-no-send"), "send": ()}.get(kind, ("--gmail-no-send",))
    return ("--json", "--no-input", *guards, allow_list_flag(kind))


def allow_list_flag(job: BuildKind) -> str:
    """Narrows a build to one job's commands. Plain `--enable-commands` would also open all below each."""
    return f"--enable-commands-exact={','.join(commands_of(job))}"
