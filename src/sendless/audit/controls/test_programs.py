"""BIN: no program that sends mail is open to an agent."""

from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.host.root.audit.programs import submits_mail

REMOVE = "Remove the file, or close it to the agent's user. Then find out how it got there."


@control("BIN-01", "No gog is on the agent's PATH", Severity.CRITICAL, fix=REMOVE)
def test_no_gog_is_on_the_agents_path(evidence: Evidence, check: Checker) -> None:
    """OpenClaw's own gog skill uses whichever gog it finds, and needs only a token to send.

    Expected: No gog, under any name, on the PATH of the agent's unit, processes or login shell.
    """
    for agent in evidence.agents:
        search = evidence.searches[agent.user]
        clean = f"{agent.user} has no gog in {':'.join(search.search_path)}"
        check.no_hits(search, ["gog"], clean, lambda hit: hit.on_path)


@control("BIN-02", "The agent can run or copy no gog anywhere else", Severity.CRITICAL, fix=REMOVE)
def test_no_gog_is_within_the_agents_reach(evidence: Evidence, check: Checker) -> None:
    """Whoever can read a program can copy it and run the copy. A profile build gives up its token too.

    Expected: No file that the agent can read or run on a local disk has gog's Go build information.
    """
    for agent in evidence.agents:
        search = evidence.searches[agent.user]
        clean = f"no gog among the {search.files:,} files that {agent.user} can reach"
        check.no_hits(search, ["gog"], clean, lambda hit: not hit.on_path)
        for mount in search.remote:
            check.warn(f"{mount} is not a local disk, and was not searched")


@control("BIN-03", "The agent can run or copy no mail program", Severity.CRITICAL)
def test_no_mail_program_is_within_the_agents_reach(evidence: Evidence, check: Checker) -> None:
    """A local mailer sends under its own uid, so the block on the agent's ports does not stop it.

    Expected: No sendmail, msmtp or other mail-submission program is open to the agent's user.
    Fix: Run `sendless apply`, which closes the system's mailer to the agent. Remove any other copy.
    """
    for agent in evidence.agents:
        clean = f"no mail program is open to {agent.user}"
        check.no_hits(evidence.searches[agent.user], ["mailer", "speaks-smtp"], clean, submits_mail)


@control("BIN-04", "The kit's gog builds are closed to the agent", Severity.CRITICAL)
def test_the_agent_cannot_read_or_run_a_build(evidence: Evidence, check: Checker) -> None:
    """A profile limits command names only. Whoever chooses gog's arguments can get round it.

    Expected: Reading and running each build is denied to all of the kit's users but the lanes, and the send
    build to other lanes.
    """
    not_lanes = set(evidence.users) - {lane.user for lane in evidence.lanes}
    check.denied(evidence.attempts("build", by=not_lanes))
    lanes = [lane.user for lane in evidence.lanes if lane.kind != "send"]
    check.denied(attempt for attempt in evidence.attempts("build", by=lanes) if attempt.subject == "send")
