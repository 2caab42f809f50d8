"""LIVE: what Google and OpenClaw report. These run with `verify --live`, or SENDLESS_LIVE=1 under pytest."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.host.common.operations import UPSTREAM_PROFILES, scope_problem
from sendless.host.common.wire import Code
from sendless.site.layout import Lane

NEW_TOKEN = "Store a new token for the lane in Vault, and run `sendless apply`."
MAX_AGE_DAYS = 180
DAY = 24 * 60 * 60


def lane_responses(evidence: Evidence, check: Checker, operation: str) -> Iterator[tuple[Lane, Any]]:
    for lane in evidence.lanes:
        response = evidence.live[lane.name][operation]
        if response.failure:
            check.error(f"{lane.name}: {response.reason}")
        else:
            yield lane, response.value


def mailbox_settings(evidence: Evidence, check: Checker, operation: str) -> Iterator[tuple[str, Any]]:
    """Each mailbox's address, with one of its settings."""
    read_lanes = {lane.mailbox: lane for lane in evidence.lanes if lane.kind == "read"}
    for mailbox in sorted({lane.mailbox for lane in evidence.lanes}):
        if mailbox not in read_lanes:
            check.not_applicable(f"{mailbox} has no read lane, so look at its settings in Gmail")
        elif (profile := evidence.target.build_for("read").profile) == UPSTREAM_PROFILES["read"]:
            reason = f"upstream's profile {profile} cannot read the settings of {mailbox}: look in Gmail"
            check.not_applicable(reason)
        elif (response := evidence.live[read_lanes[mailbox].name][operation]).failure:
            check.error(f"{mailbox}: {response.reason}")
        else:
            yield read_lanes[mailbox].account, response.value


@control("LIVE-01", "Each lane is bound to its mailbox, and its token works", Severity.MEDIUM, fix=NEW_TOKEN)
def test_each_lane_is_bound_and_its_token_works(evidence: Evidence, check: Checker) -> None:
    """A dead token cannot send, but nothing can be learned of its scopes or its mailbox either.

    Expected: Each lane reports the site's account, user and build, and Google accepts its token.
    """
    for lane, identity in lane_responses(evidence, check, "identity"):
        found = (identity["account"], identity["user"], identity["gog_sha256"])
        expected = (lane.account, lane.user, evidence.target.build_for(lane.kind).sha256)
        check.that(found == expected, f"{lane.name} is {found[0]} as {found[1]}, on build {found[2][:12]}")
    for lane, proof in lane_responses(evidence, check, "prove"):
        if proof["scopes"] is not None:
            check.that(True, f"Google accepts the token of {lane.name}")
        elif proof["code"] == Code.WAITING:
            check.warn(f"{lane.name} is waiting for authorization")
        elif proof["code"] in (Code.EXPIRED, Code.FORBIDDEN):
            check.fail(f"{lane.name}: {proof['problem']}")
        else:
            check.error(f"{lane.name}: {proof['problem']}")


@control("LIVE-02", "Google granted each lane exactly its scopes", Severity.HIGH)
def test_google_granted_exactly_the_intended_scopes(evidence: Evidence, check: Checker) -> None:
    """Google merges earlier grants into a new token when asked to, so a read token may be able to send.

    Expected: The scopes that Google reports for each token are its lane's, besides those that only name the
    account.
    Fix: Revoke the grant at Google, store a new token with exactly the lane's scopes, and run `sendless
    apply`.
    """
    for lane, proof in lane_responses(evidence, check, "prove"):
        if proof["code"] == Code.WAITING:
            check.not_applicable(f"{lane.name} has no token yet")
        elif proof["scopes"] is None:
            check.error(f"{lane.name}: {proof['problem']}")
        else:
            problem = scope_problem(lane.kind, proof["scopes"])
            check.that(not problem, f"{lane.name}: {problem or ', '.join(proof['scopes'])}")


@control(
    "LIVE-03",
    "No token has been on the host for long",
    Severity.LOW,
    expected=f"Each lane's credential was delivered in the last {MAX_AGE_DAYS} days. An older one "
    "gives a warning.",
    fix=NEW_TOKEN,
)
def test_no_token_is_old(evidence: Evidence, check: Checker) -> None:
    """The longer a token lives, the more backups it is in. Google does not tell when it was issued."""
    now = datetime.fromisoformat(evidence.collected.time).timestamp()
    for lane in evidence.lanes:
        if lane.credential not in evidence.nodes:
            check.error(f"{lane.credential} is missing")
            continue
        days = max(0, int((now - evidence.nodes[lane.credential].changed) / DAY))
        observed = f"the credential of {lane.name} was delivered {days} days ago"
        if days > MAX_AGE_DAYS:
            check.warn(observed)
        else:
            check.that(True, observed)


@control("LIVE-04", "The mailbox does not forward by itself", Severity.HIGH)
def test_the_mailbox_does_not_forward(evidence: Evidence, check: Checker) -> None:
    """Forwarded mail leaves the mailbox without passing this host or any person.

    Expected: Auto-forwarding is off, and no filter forwards.
    Fix: Turn it off in Gmail's settings, under Forwarding and under Filters.
    """
    for account, address in mailbox_settings(evidence, check, "get_auto_forwarding"):
        check.that(not address, f"{account} forwards all mail to {address or 'nobody'}")
    for account, filters in mailbox_settings(evidence, check, "list_filters"):
        forwards = (f"filter {name} of {account} forwards to {address}" for name, address in filters.items())
        check.none(forwards, f"no filter of {account} forwards")


@control("LIVE-05", "The mailbox sends no vacation reply", Severity.MEDIUM)
def test_the_mailbox_sends_no_vacation_reply(evidence: Evidence, check: Checker) -> None:
    """It is mail that leaves the mailbox with nobody pressing Send.

    Expected: The vacation responder is off.
    Fix: Turn it off in Gmail's settings, or waive this control until the day that it ends.
    """
    for account, enabled in mailbox_settings(evidence, check, "get_vacation"):
        check.that(not enabled, f"the vacation responder of {account} is {'on' if enabled else 'off'}")


@control("LIVE-06", "OpenClaw's own security audit finds nothing critical", Severity.MEDIUM)
def test_openclaws_own_audit_finds_nothing_critical(evidence: Evidence, check: Checker) -> None:
    """It covers the gateway's exposure and its chat channels, which the other controls do not.

    Expected: `openclaw security audit` has no critical finding. The rest are attached.
    Fix: Change the agent's settings file as the finding says, and run `sendless apply`.
    """
    for agent in evidence.agents:
        if not agent.settings.openclaw:
            check.not_applicable(f"{agent.name} has no OpenClaw")
        elif (response := evidence.live[agent.openclaw_service]["security_audit"]).failure:
            check.error(f"{agent.name}: {response.reason}")
        else:
            check.that(True, f"the audit of {agent.name} ran, with {len(response.value)} findings")
            for each in response.value:
                observed = f"{agent.name}: {each['severity']}: {each['title']} ({each['checkId']})"
                check.that(each["severity"] != "critical", observed)
