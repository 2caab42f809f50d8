"""SEND: the send lane and its approvers."""

from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.converge.preflight import FIRST_LOGIN_UID, NOBODY_UID
from sendless.host.root.audit.facts import Attempt
from sendless.site.layout import Page


def unintended_attempts(evidence: Evidence, kind: str) -> list[Attempt]:
    attempts = evidence.attempts(kind, by=evidence.users)
    return [attempt for attempt in attempts if (attempt.user, attempt.target) not in evidence.page_callees]


@control("SEND-01", "No agent, gate or lane can reach a send lane", Severity.CRITICAL)
def test_none_of_the_kits_users_can_connect_to_a_send_lane(evidence: Evidence, check: Checker) -> None:
    """It is the one process that sends, so no path may lead to it from anything that reads mail.

    Expected: Each send lane's socket is denied to all of the kit's users, except to the page's where an owner
    may send from that mailbox.
    """
    send_lanes = {lane.name for lane in evidence.lanes if lane.kind == "send"}
    check.denied(each for each in unintended_attempts(evidence, "lane") if each.subject in send_lanes)
    if not send_lanes:
        check.not_applicable("this host has no send lane")


@control("SEND-02", "No agent, gate or lane can reach the approvers' socket", Severity.CRITICAL)
def test_none_of_the_kits_users_can_connect_to_the_approvers_socket(
    evidence: Evidence, check: Checker
) -> None:
    """Requests are listed and decided there, and they quote mail that the agent may not be allowed to see.

    Expected: Each gate's second socket is denied to all of the kit's users, except to the page's where the
    agent has owners.
    """
    attempts = unintended_attempts(evidence, "review")
    check.denied(attempts)
    if not attempts:
        check.not_applicable("no running agent here has approvers or owners")


@control("SEND-03", "Each approver is a person, and nobody else is one", Severity.CRITICAL)
def test_only_the_approvers_have_their_uids_and_groups(evidence: Evidence, check: Checker) -> None:
    """The kernel's word for who is calling is a uid, so whoever shares it approves under that name.

    Expected: Each approver has an ordinary login with a uid of its own, and the approvers' groups hold no
    other, except the page's user where there are owners.
    Fix: Run `sendless apply`. Remove by hand any other account that has an approver's uid.
    """
    groups: dict[str, set[str]] = {}
    for agent in (agent for agent in evidence.agents if agent.approvers or agent.settings.owners):
        lanes = (x for x in evidence.lanes if x.kind == "send" and x.mailbox in agent.send_lanes)
        for group in (agent.review_group, *(lane.socket_group for lane in lanes)):
            groups.setdefault(group, set()).update(
                agent.approvers, [Page.user] if agent.settings.owners else []
            )
    for login in sorted(set().union(*groups.values()) - {Page.user}):
        if (account := evidence.accounts.users.get(login)) is None:
            check.fail(f"there is no user {login}")
            continue
        shared = f", as does {', '.join(account.namesakes)}" if account.namesakes else ""
        ordinary = account.uid >= FIRST_LOGIN_UID and account.uid != NOBODY_UID
        check.that(ordinary and not shared, f"{login} has uid {account.uid}{shared}")
    for group, approvers in groups.items():
        members = evidence.accounts.members.get(group, [])
        check.that(set(members) <= approvers, f"{group} has {', '.join(members) or 'no member'}")
    if not groups:
        check.not_applicable("no agent here has approvers or owners")


@control("SEND-04", "No approver can become root", Severity.HIGH)
def test_no_approver_can_become_root(evidence: Evidence, check: Checker) -> None:
    """Root reads every token, sends with no review, approves under any name and rewrites the log.

    Expected: No approver has a sudo, doas or polkit rule, a group such as docker, or a program, file,
    socket or SSH key in the usual places that leads to root.
    Fix: Give that person a second login with none of these, and name it in `approvers`.
    """
    for login in sorted({login for agent in evidence.agents for login in agent.approvers}):
        evidence.account(login)
        routes = (route for route in evidence.approver_routes if route.user == login)
        faults = (f"{login} could become root, because {route.what}" for route in routes)
        check.none(faults, f"{login} has no such route")
    if not check.observations:
        check.not_applicable("no agent here has approvers")
