from dataclasses import replace

import pytest

from sendless.host.common.lane_config import Build, LaneConfig
from sendless.host.common.operations import COMPOSE, MODIFY, READONLY, allow_list_flag
from sendless.host.common.wire import Identity
from sendless.host.gate.admission import EarlierAttempt, Write, admit

PLAIN = ("--json", "--no-input")
GUARDED = (*PLAIN, "--gmail-no-send")
FLAGS = {
    lane: (*guards, allow_list_flag(lane))
    for lane, guards in {
        "read": (*GUARDED, "--readonly"),
        "draft": GUARDED,
        "organize": GUARDED,
        "send": PLAIN,
    }.items()
}
GRANTS = {
    "read": (READONLY,),
    "draft": (READONLY, COMPOSE),
    "organize": (MODIFY,),
    "send": (READONLY, COMPOSE),
}
EVERYTHING = "https://mail.google.com/"

NEW = Write("p1")
REVISION = Write("p2", reviewed="p1", current="p1")
CHANGE = Write("p1", changes="apply")
DONE, UNSETTLED, FAILED = (EarlierAttempt("p1", state) for state in ("done", "unsettled", "failed"))
ABSENT = object()


def case(name, outcome, lane, operation, write=None, *, found=None, pinned=None):
    """A healthy lane, except for what `found` changes in its report and `pinned` in the site's pin."""
    gog = Build(lane, "/opt/gog", "a" * 64, "0.37.0", f"sendless-{lane}")
    enrol = replace(gog, kind="enrol", profile="sendless-enrol")
    user, home = f"sendless-team-{lane}", f"/var/lib/sendless/team/{lane}"
    expected = LaneConfig(
        "team", lane, "ops@example.com", "team", user, home, replace(gog, **pinned or {}), enrol, ()
    )
    healthy = Identity(
        "team", lane, user, home, "v0.37.0-safe", gog.sha256, gog.profile, FLAGS[lane],
        "ops@example.com", "team", "1.apps.example.com", True, GRANTS[lane],
    )  # fmt: skip
    identity = None if found is ABSENT else replace(healthy, **found or {})
    return pytest.param(operation, expected, identity, write, outcome, id=name)


def search(name, outcome, **found):
    return case(name, outcome, "read", "read", found=found)


def create(name, outcome, write=NEW, **found):
    return case(name, outcome, "draft", "create_draft", write, found=found)


def update(name, outcome, write, **found):
    return case(name, outcome, "draft", "update_draft", write, found=found)


def modify(name, outcome, write=CHANGE, **found):
    return case(name, outcome, "organize", "modify_message", write, found=found)


def upstream(name, outcome, lane, operation, write, profile):
    return case(
        name, outcome, lane, operation, write, found={"gog_profile": profile}, pinned={"profile": profile}
    )


CASES = [
    search("healthy read lane", "ready"),
    create("healthy draft lane", "ready"),
    modify("healthy organize lane", "ready"),
    # The operation and its lane
    case("read on the draft lane", "ready", "draft", "get_draft"),
    case("unknown operation", "blocked operation", "read", "delete_everything"),
    case("draft on the read lane", "blocked operation", "read", "create_draft", NEW),
    case("send on the draft lane", "blocked operation", "draft", "send_draft", NEW),
    case("send on the send lane", "blocked operation", "send", "send_draft", NEW),
    case("read on the send lane", "blocked operation", "send", "read"),
    case("missing gog, read", "hold lane", "read", "read", found=ABSENT),
    case("missing gog, write", "hold lane", "draft", "create_draft", NEW, found=ABSENT),
    search("socket of another mailbox", "blocked lane", mailbox="sales"),
    search("socket of another lane", "blocked lane", kind="draft"),
    # Scope
    search("waiting for authorization", "hold waiting", authorized=False, scopes=None),
    create("write while waiting", "hold waiting", authorized=False, scopes=None),
    search("scopes not yet known", "ready", scopes=None),
    search("identity scopes besides", "ready", scopes=("email", "openid", READONLY)),
    search("nothing granted", "blocked scope", scopes=()),
    search("read token that can compose", "blocked scope", scopes=(READONLY, COMPOSE)),
    search("read token with modify instead", "blocked scope", scopes=(MODIFY,)),
    create("draft token without compose", "blocked scope", scopes=(READONLY,)),
    create("draft token without readonly", "blocked scope", scopes=(COMPOSE,)),
    modify("organize token that can delete", "blocked scope", scopes=(MODIFY, EVERYTHING)),
    # Profile
    create("stock build even with --gmail-no-send", "blocked profile", gog_profile="stock", flags=GUARDED),
    search("stock build in the read lane", "blocked profile", gog_profile="stock"),
    upstream("stock build that the site pins", "blocked profile", "draft", "create_draft", NEW, "stock"),
    create("the send build", "blocked profile", gog_profile="sendless-send"),
    create("upstream profile that is not pinned", "blocked profile", gog_profile="agent-safe"),
    upstream("pinned agent-safe", "ready", "draft", "create_draft", NEW, "agent-safe"),
    upstream("pinned readonly", "ready", "read", "read", None, "readonly"),
    # Digest and version drift
    search("another digest, read", "blocked digest", gog_sha256="b" * 64),
    create("another digest, write", "blocked digest", gog_sha256="b" * 64),
    search("no digest", "blocked digest", gog_sha256=""),
    search("older version", "blocked version", gog_version="v0.34.1-safe"),
    search("newer version", "blocked version", gog_version="v0.37.1-safe"),
    search("untagged build", "blocked version", gog_version="dev-safe"),
    search("commits past the tag", "blocked version", gog_version="v0.37.0-3-gabc1234-safe"),
    search("same version, other spelling", "ready", gog_version="v0.37.0"),
    case(
        "untagged on both sides",
        "blocked version",
        "read",
        "read",
        found={"gog_version": "dev"},
        pinned={"version": "dev"},
    ),
    # User and GOG_HOME
    search("runs as root", "blocked user", user="root"),
    create("runs as the agent", "blocked user", user="openclaw"),
    create("runs as another lane", "blocked user", user="sendless-team-send"),
    search("home of another lane", "blocked home", home="/var/lib/sendless/team/draft"),
    create("home of the agent", "blocked home", home="/home/openclaw/.config/gogcli"),
    search("home that only begins alike", "blocked home", home="/var/lib/sendless/team/read2"),
    # Client and account
    search("default client", "blocked client", client="default"),
    create("another client", "blocked client", client="sales"),
    search("another account", "blocked account", account="sales@example.com"),
    create("account left for gog to guess", "blocked account", account=""),
    search("account in other case", "ready", account="Ops@Example.com"),
    # Output mode, guards and content treatment
    search("text output", "blocked output", flags=("--no-input", "--readonly", "--gmail-no-send")),
    create("may prompt", "blocked output", flags=("--json", "--gmail-no-send")),
    create("plain output as well", "blocked switches", flags=(*FLAGS["draft"], "--plain")),
    search("without --readonly", "blocked switches", flags=(*GUARDED, allow_list_flag("read"))),
    create("without --gmail-no-send", "blocked switches", flags=(*PLAIN, allow_list_flag("draft"))),
    create("without an allow list", "blocked switches", flags=GUARDED),
    create("another lane's allow list", "blocked switches", flags=FLAGS["organize"]),
    create("guard undone", "blocked switches", flags=(*FLAGS["draft"], "--gmail-no-send=false")),
    search("gog wraps content", "blocked content", flags=(*FLAGS["read"], "--wrap-untrusted")),
    search("gog sanitizes content", "blocked content", flags=(*FLAGS["read"], "--sanitize-content")),
    create("gog wraps what is read back", "blocked content", flags=(*GUARDED, "--wrap-untrusted")),
    # Review digest
    update("draft as it was left", "ready", REVISION),
    update("draft edited by a person", "blocked review", replace(REVISION, current="theirs")),
    update("someone else's draft", "blocked review", replace(REVISION, reviewed=None)),
    update("unknown and unread draft", "blocked review", Write("p2")),
    update("draft that could not be read", "hold review", replace(REVISION, current=None)),
    create("write with no record", "blocked unrecorded", None),
    create("write with no digest", "blocked unrecorded", Write("")),
    # Replay state
    create("same key and payload", "cached replay", Write("p1", DONE)),
    create("same key, other payload", "blocked key", Write("p2", DONE)),
    create("may have reached Gmail", "hold unsettled", Write("p1", UNSETTLED)),
    create("held key, other payload", "blocked key", Write("p2", UNSETTLED)),
    create("certainly failed before", "ready", Write("p1", FAILED)),
    create("failed key, other payload", "blocked key", Write("p2", FAILED)),
    create("retry on a lane that has drifted", "blocked digest", Write("p1", FAILED), gog_sha256="b" * 64),
    create("receipt despite later drift", "cached replay", Write("p1", DONE), gog_sha256="b" * 64),
    case(
        "receipt while the lane is down",
        "cached replay",
        "draft",
        "create_draft",
        Write("p1", DONE),
        found=ABSENT,
    ),
    case(
        "held while the lane is down",
        "hold unsettled",
        "draft",
        "create_draft",
        Write("p1", UNSETTLED),
        found=ABSENT,
    ),
    update("repeated update, since edited", "cached replay", Write("p1", DONE, "p1", "theirs")),
    # Mailbox changes
    modify("organizing is off", "blocked changes", NEW),
    modify("organizing only proposes", "blocked changes", Write("p1", changes="propose")),
    modify("repeated change", "cached replay", replace(CHANGE, earlier=DONE)),
    modify("unsettled change", "hold unsettled", replace(CHANGE, earlier=UNSETTLED)),
    case(
        "thread change while proposing",
        "blocked changes",
        "organize",
        "modify_thread",
        Write("p", changes="propose"),
    ),
    case("new label while off", "blocked changes", "organize", "create_label", NEW),
    case("new label", "ready", "organize", "create_label", CHANGE),
    case("listing labels changes nothing", "ready", "organize", "list_labels"),
    case("change through the draft lane", "blocked operation", "draft", "modify_message", CHANGE),
]


@pytest.mark.parametrize(("operation", "expected", "found", "write", "outcome"), CASES)
def test_each_situation_gets_its_verdict_and_cause(operation, expected, found, write, outcome):
    decision = admit(operation, expected, found, write)
    verdict, _, cause = outcome.partition(" ")
    assert (decision.verdict, decision.cause) == (verdict, cause or "ready")
    assert decision.reason.endswith(".")
