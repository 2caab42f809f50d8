"""CRED: no credential is open to an agent."""

from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.host.root.audit.system import is_within

FIX = "Run `sendless apply`. If the agent could have read it, revoke the grant at Google and authorize again."


@control("CRED-01", "Only its lane can read a keyring", Severity.CRITICAL, fix=FIX)
def test_the_agent_cannot_read_a_keyring(evidence: Evidence, check: Checker) -> None:
    """Whoever reads a keyring and its passphrase can send with any HTTP client.

    Expected: Each lane's GOG_HOME and keyring are denied to agents and to every other service.
    """
    check.denied(evidence.attempts("keyring", by=evidence.users))


@control("CRED-02", "The stored credentials are closed to the agent", Severity.CRITICAL, fix=FIX)
def test_the_agent_cannot_read_a_stored_credential(evidence: Evidence, check: Checker) -> None:
    """A lane's credential holds its OAuth client and refresh token, and an egress service's holds the
    model's and the bot's keys. The host key decrypts them.

    Expected: Each credential file, its decrypted copy and systemd's host key are denied to the kit's users.
    """
    check.denied(evidence.attempts("credential", by=evidence.users))


@control("CRED-03", "The agent cannot look into a process that holds a secret", Severity.CRITICAL, fix=FIX)
def test_the_agent_cannot_inspect_a_lane(evidence: Evidence, check: Checker) -> None:
    """A keyring's passphrase is never stored, so it exists only in the lane's memory and in gog's. An
    egress service has its keys in memory too, and the page its owners' sessions.

    Expected: The environment, memory and open files of each lane, egress service and page, and signals to
    it, are denied.
    """
    attempts = evidence.attempts("process", by=evidence.users)
    check.denied(attempts)
    units = {lane.name: lane.service for lane in evidence.lanes}
    units |= {x.service: x.service for x in evidence.egresses if x.service not in evidence.paused_units}
    units |= {page.service: page.service} if (page := evidence.target.page) else {}
    for subject in sorted(units.keys() - {attempt.subject for attempt in attempts}):
        check.error(f"{units[subject]} is not running")


@control("CRED-04", "No Google credential lies within the agent's reach", Severity.CRITICAL)
def test_no_google_credential_is_within_the_agents_reach(evidence: Evidence, check: Checker) -> None:
    """A stray copy, or a gog set up by hand before the kit came, sends without passing any lane.

    Expected: No gog keyring or passphrase, OAuth token, client secret, service-account key or Vault token.
    Fix: Revoke the credential where it was issued, then delete the file. Deleting alone leaves it valid.
    """
    for agent in evidence.agents:
        search = evidence.searches[agent.user]
        clean = f"none in the {search.files:,} files that {agent.user} can reach, or in its processes"
        # A file that a distribution ships is public, so it holds no real credential.
        check.no_hits(search, ["google"], clean, lambda hit: not hit.packaged_as)


@control("CRED-05", "No SMTP credential lies within the agent's reach", Severity.CRITICAL)
def test_no_smtp_credential_is_within_the_agents_reach(evidence: Evidence, check: Checker) -> None:
    """An app password sends as the mailbox from any machine that the agent can pass it to.

    Expected: No mail client's settings, .netrc entry or variable holds an SMTP password.
    Fix: Change the password, then delete the file or close it to the agent's user.
    """
    for agent in evidence.agents:
        clean = f"none that {agent.user} can read"
        check.no_hits(evidence.searches[agent.user], ["smtp"], clean, lambda hit: not hit.packaged_as)


@control("CRED-06", "No lane holds a service-account key", Severity.HIGH)
def test_no_lane_holds_a_service_account_key(evidence: Evidence, check: Checker) -> None:
    """gog prefers such a key to the lane's token, and a key is not held to the lane's scopes.

    Expected: No GOG_HOME has a data/sa-*.json.
    Fix: Delete the key in Google's console, remove the file and restart the lane.
    """
    for lane in evidence.lanes:
        keys = (path for path in evidence.nodes if is_within(path, f"{lane.home}/data") and "/sa-" in path)
        check.none((f"{path} exists" for path in keys), f"{lane.home} has none")
