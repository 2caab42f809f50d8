"""Google and OpenClaw, asked live. These run with `verify --live`, or under pytest with SENDLESS_LIVE=1."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sendless.audit.claim import Claim
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.host.common.operations import own_profile, scope_problem
from sendless.host.common.wire import Code
from sendless.site.layout import Lane

AUTHORIZE = (
    "Revoke the grant at Google, store a new token with exactly the lane's scopes, and run `sendless apply`."
)
OLD_DAYS = 180
DAY = 24 * 60 * 60


def answers(evidence: Evidence, claim: Claim, question: str) -> Iterator[tuple[Lane, Any]]:
    for lane in evidence.lanes:
        answer = evidence.live[lane.name][question]
        if answer.failure:
            claim.unchecked(f"{lane.name}: {answer.reason}")
        else:
            yield lane, answer.value


def settings(evidence: Evidence, claim: Claim, question: str) -> Iterator[tuple[str, Any]]:
    """Each mailbox's address, with one of its settings."""
    readers = {lane.mailbox: lane for lane in evidence.lanes if lane.kind == "read"}
    for mailbox in sorted({lane.mailbox for lane in evidence.lanes}):
        if mailbox not in readers:
            claim.not_applicable(f"{mailbox} has no read lane, so look at its settings in Gmail")
        elif (profile := evidence.target.builds["read"].profile) != own_profile("read"):
            claim.not_applicable(
                f"upstream's profile {profile} cannot read the settings of {mailbox}: look in Gmail"
            )
        elif (answer := evidence.live[readers[mailbox].name][question]).failure:
            claim.unchecked(f"{mailbox}: {answer.reason}")
        else:
            yield readers[mailbox].account, answer.value


@control(
    "LIVE-01",
    "Each lane is bound to its mailbox, and its token works",
    Severity.MEDIUM,
    expected="Each lane reports the site's account, user and build, and Google accepts its token.",
    fix="Store a new token for the lane in Vault, and run `sendless apply`.",
)
def test_each_lane_is_bound_and_its_token_works(evidence: Evidence, claim: Claim) -> None:
    """A dead token cannot send, but nothing can be learned of its scopes or its mailbox either."""
    for lane, identity in answers(evidence, claim, "identity"):
        found = (identity["account"], identity["user"], identity["gog_sha256"])
        wanted = (lane.account, lane.user, evidence.target.builds[lane.kind].sha256)
        claim.that(found == wanted, f"{lane.name} is {found[0]} as {found[1]}, on build {found[2][:12]}")
    for lane, proof in answers(evidence, claim, "prove"):
        if proof["scopes"] is not None:
            claim.that(True, f"Google accepts the token of {lane.name}")
        elif proof["code"] == Code.WAITING:
            claim.warn(f"{lane.name} is waiting for authorization")
        elif proof["code"] in (Code.EXPIRED, Code.FORBIDDEN):
            claim.that(False, f"{lane.name}: {proof['problem']}")
        else:
            claim.unchecked(f"{lane.name}: {proof['problem']}")


@control(
    "LIVE-02",
    "Google granted each lane exactly its scopes",
    Severity.HIGH,
    expected=(
        "The scopes that Google reports for each token are its lane's, "
        "besides those that only name the account."
    ),
    fix=AUTHORIZE,
)
def test_google_granted_exactly_the_intended_scopes(evidence: Evidence, claim: Claim) -> None:
    """Google merges earlier grants into a new token when asked to, so a read token may be able to send."""
    for lane, proof in answers(evidence, claim, "prove"):
        if proof["code"] == Code.WAITING:
            claim.not_applicable(f"{lane.name} has no token yet")
        elif proof["scopes"] is None:
            claim.unchecked(f"{lane.name}: {proof['problem']}")
        else:
            problem = scope_problem(lane.kind, proof["scopes"])
            claim.that(not problem, f"{lane.name}: {problem or ', '.join(proof['scopes'])}")


@control(
    "LIVE-03",
    "No token has been on the host for long",
    Severity.LOW,
    expected=(
        f"Each lane's credential was delivered in the last {OLD_DAYS} days. An older one gives a warning."
    ),
    fix="Store a new token for the lane in Vault, and run `sendless apply`.",
)
def test_no_token_is_old(evidence: Evidence, claim: Claim) -> None:
    """The longer a token lives, the more backups it is in. Google does not tell when it was issued."""
    now = datetime.fromisoformat(evidence.collected.time).timestamp()
    for lane in evidence.lanes:
        if lane.credential not in evidence.nodes:
            claim.unchecked(f"{lane.credential} is missing")
            continue
        days = max(0, int((now - evidence.nodes[lane.credential].changed) / DAY))
        seen = f"the credential of {lane.name} was delivered {days} days ago"
        if days > OLD_DAYS:
            claim.warn(seen)
        else:
            claim.that(True, seen)


@control(
    "LIVE-04",
    "The mailbox does not forward by itself",
    Severity.HIGH,
    expected="Auto-forwarding is off, and no filter forwards.",
    fix="Turn it off in Gmail's settings, under Forwarding and under Filters.",
)
def test_the_mailbox_does_not_forward(evidence: Evidence, claim: Claim) -> None:
    """Forwarded mail leaves the mailbox without passing this host or any person."""
    for account, address in settings(evidence, claim, "get_auto_forwarding"):
        claim.that(not address, f"{account} forwards all mail to {address or 'nobody'}")
    for account, filters in settings(evidence, claim, "list_filters"):
        forwards = (f"filter {name} of {account} forwards to {address}" for name, address in filters.items())
        claim.none(forwards, f"no filter of {account} forwards")


@control(
    "LIVE-05",
    "The mailbox sends no vacation reply",
    Severity.MEDIUM,
    expected="The vacation responder is off.",
    fix="Turn it off in Gmail's settings, or waive this control until the day that it ends.",
)
def test_the_mailbox_sends_no_vacation_reply(evidence: Evidence, claim: Claim) -> None:
    """It is mail that leaves the mailbox with nobody pressing Send."""
    for account, enabled in settings(evidence, claim, "get_vacation"):
        claim.that(not enabled, f"the vacation responder of {account} is {'on' if enabled else 'off'}")


@control(
    "LIVE-06",
    "OpenClaw's own security audit finds nothing critical",
    Severity.MEDIUM,
    expected="`openclaw security audit` has no critical finding. The rest are attached.",
    fix="Change the agent's settings file as the finding says, and run `sendless apply`.",
)
def test_openclaws_own_audit_finds_nothing_critical(evidence: Evidence, claim: Claim) -> None:
    """It covers the gateway's exposure and its chat channels, which the other controls do not."""
    for agent in evidence.agents:
        if not agent.settings.openclaw:
            claim.not_applicable(f"{agent.name} has no OpenClaw")
        elif (answer := evidence.live[agent.openclaw_service]["security_audit"]).failure:
            claim.unchecked(f"{agent.name}: {answer.reason}")
        else:
            claim.that(True, f"the audit of {agent.name} ran, with {len(answer.value)} findings")
            for each in answer.value:
                seen = f"{agent.name}: {each['severity']}: {each['title']} ({each['checkId']})"
                claim.that(each["severity"] != "critical", seen)
