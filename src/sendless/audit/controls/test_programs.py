"""No send binary."""

from sendless.audit.claim import Claim
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.host.common.mailers import is_mailer
from sendless.host.root.audit.facts import Find

REMOVE = "Remove the file, or close it to the agent's user. Then find out how it got there."


@control(
    "BIN-01",
    "No gog is on the agent's PATH",
    Severity.CRITICAL,
    expected="No gog, under any name, on the PATH of the agent's unit, processes or login shell.",
    fix=REMOVE,
)
def test_no_gog_is_on_the_agents_path(evidence: Evidence, claim: Claim) -> None:
    """OpenClaw's own gog skill uses whichever gog it finds, and needs only a token to send."""
    for agent in evidence.agents:
        reach = evidence.reach(agent)
        clean = f"{agent.user} has no gog in {':'.join(reach.search_path)}"
        claim.nothing_in(reach, ["gog"], clean, lambda find: find.on_path)


@control(
    "BIN-02",
    "The agent can run or copy no gog anywhere else",
    Severity.CRITICAL,
    expected="No file that the agent can read or run on a local disk has gog's Go build information.",
    fix=REMOVE,
)
def test_no_gog_is_within_the_agents_reach(evidence: Evidence, claim: Claim) -> None:
    """Whoever can read a program can copy it and run the copy. A profile build gives up its token too."""
    for agent in evidence.agents:
        reach = evidence.reach(agent)
        clean = f"no gog among the {reach.files:,} files that {agent.user} can reach"
        claim.nothing_in(reach, ["gog"], clean, lambda find: not find.on_path)
        for mount in reach.remote:
            claim.warn(f"{mount} is not a local disk, and was not searched")


@control(
    "BIN-03",
    "The agent can run or copy no mail program",
    Severity.CRITICAL,
    expected="No sendmail, msmtp or other mail-submission program is open to the agent's user.",
    fix="Run `sendless apply`, which closes the system's mailer to the agent. Remove any other copy.",
)
def test_no_mail_program_is_within_the_agents_reach(evidence: Evidence, claim: Claim) -> None:
    """A local mailer sends under its own uid, so the block on the agent's ports does not stop it."""

    def submits_mail(find: Find) -> bool:
        # A packaged program that speaks SMTP on the side, as nginx and HAProxy do, is a general tool.
        return find.kind == "mailer" or not find.packaged_as or is_mailer(find.packaged_as)

    for agent in evidence.agents:
        clean = f"no mail program is open to {agent.user}"
        claim.nothing_in(evidence.reach(agent), ["mailer", "speaks-smtp"], clean, submits_mail)


@control(
    "BIN-04",
    "The kit's gog builds are closed to the agent",
    Severity.CRITICAL,
    expected=(
        "Reading and running each build is denied to agents and gates, and the send build to other lanes."
    ),
)
def test_the_agent_cannot_read_or_run_a_build(evidence: Evidence, claim: Claim) -> None:
    """A profile limits command names only. Whoever chooses gog's arguments can get round it."""
    gates = [agent.gate_user for agent in evidence.agents]
    claim.denied(evidence.attempts("build", by=[*evidence.agent_users, *gates]))
    lanes = [lane.user for lane in evidence.lanes if lane.kind != "send"]
    claim.denied(attempt for attempt in evidence.attempts("build", by=lanes) if attempt.subject == "send")
