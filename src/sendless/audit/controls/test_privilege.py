"""PRIV: none of the kit's users can become root or another user."""

from pathlib import PurePosixPath

from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.converge import resources
from sendless.host.root.audit import accounts
from sendless.host.root.audit.root_routes import is_root_socket_or_device


@control("PRIV-01", "Each part has an unprivileged user of its own", Severity.CRITICAL)
def test_each_part_has_its_own_unprivileged_user(evidence: Evidence, check: Checker) -> None:
    """The Unix user is the only boundary that holds against code that the agent runs.

    Expected: Each agent and each service has its own uid, not 0, with a locked password and no login shell.
    Fix: Run `sendless apply`. Remove by hand any other account that has the same uid.
    """
    for user in evidence.users:
        if account := evidence.accounts.users.get(user):
            faults = (f"{user} {fault}" for fault in accounts.faults(account))
            check.none(faults, f"{user} has uid {account.uid}, a locked password and {account.shell}")
        else:
            check.fail(f"there is no user {user}")


@control("PRIV-02", "Groups have exactly their members", Severity.CRITICAL)
def test_groups_have_exactly_their_members(evidence: Evidence, check: Checker) -> None:
    """Groups such as docker, disk and shadow amount to root. The kit's own open its sockets and builds.

    Expected: The kit's users are in the kit's groups and no others, and nobody else is in those.
    """
    members: dict[str, set[str]] = {}
    for user in evidence.expected(resources.User):
        account = evidence.account(user.name)
        found = [account.group, *account.groups]
        ok = account.group == user.name and set(account.groups) == set(user.groups)
        check.that(ok, f"{user.name} is in {', '.join(found)}")
        for group in (user.name, *user.groups):
            members.setdefault(group, set()).add(user.name)
    for listed in evidence.expected(resources.Group):
        members.setdefault(listed.name, set()).update(listed.members)
    for group, expected in members.items():
        for member in sorted(set(evidence.accounts.members.get(group, ())) - expected):
            check.fail(f"{member} is in {group}")


@control("PRIV-03", "The kit's users have no sudo", Severity.CRITICAL)
def test_no_user_of_the_kit_has_sudo(evidence: Evidence, check: Checker) -> None:
    """Almost any command that runs as another user can be made to read that user's files.

    Expected: sudo lists no command for any of them, and no doas, polkit or PAM rule lets them in.
    Fix: Remove the rule: `sudo -l -U USER` shows it. The kit does not edit rules that are someone else's.
    """
    for user in evidence.users:
        grants = evidence.account(user).grants
        check.none((f"{user} has {grant}" for grant in grants), f"{user} may run nothing as anyone else")


@control("PRIV-04", "The agent can run no unknown privileged program", Severity.HIGH)
def test_no_unknown_program_is_privileged(evidence: Evidence, check: Checker) -> None:
    """One setuid shell, or an interpreter with a capability, undoes every other boundary.

    Expected: Each setuid, setgid or capability-bearing program is exactly as a package ships it, and that
    package gave it the privilege.
    Fix: Take the privilege off with `chmod ug-s` or `setcap -r`, or close the file to the agent's user.
    """
    for agent in evidence.agents:
        search = evidence.searches[agent.user]
        names = sorted({PurePosixPath(hit.path).name for hit in search.finds if hit.kind == "privileged"})
        clean = f"{agent.user} can run only these: {', '.join(names)}"
        check.no_hits(search, ["privileged"], clean, lambda hit: not hit.vouched)


@control("PRIV-05", "No ACL opens one of the kit's files", Severity.HIGH)
def test_no_acl_opens_a_managed_file(evidence: Evidence, check: Checker) -> None:
    """`ls -l` does not show whom an ACL lets in, and a default ACL opens files that are yet to be made.

    Expected: No managed file, folder or socket has an ACL entry that grants anything.
    """
    managed = [node.path for node in evidence.expected(resources.Node) if node.path in evidence.nodes]
    entries = ((path, entry) for path in managed for entry in evidence.nodes[path].acl)
    grants = (f"{path} has the ACL entry {entry}" for path, entry in entries if not entry.endswith("---"))
    check.none(grants, f"none on {len(managed)} files, folders and sockets")


@control("PRIV-06", "The agent cannot change the kit", Severity.CRITICAL)
def test_the_agent_cannot_change_the_kit(evidence: Evidence, check: Checker) -> None:
    """Whoever can write to a folder can replace all that is under it, whatever its own mode.

    Expected: None of the kit's users can write to its code, rules or units, or to a folder above them.
    Fix: Run `sendless apply`. Put right by hand the owner and mode of any folder that is not the kit's.
    """
    check.denied(evidence.attempts("kit", by=evidence.users))


@control("PRIV-07", "Nobody more privileged trusts a file of the agent's", Severity.HIGH)
def test_no_other_user_runs_a_file_that_the_agent_can_change(evidence: Evidence, check: Checker) -> None:
    """A script that root's cron runs from the agent's home is a root shell with a delay.

    Expected: The agent can change no system file, and nothing that another user's job, unit or shell runs.
    Fix: Give the file to root and take away other write access, or stop running it.
    """
    for agent in evidence.agents:
        clean = f"{agent.user} can change nothing that the system or another user runs"
        check.no_hits(evidence.searches[agent.user], ["writable", "trusted"], clean)


@control("PRIV-08", "The agent can reach no socket or device that amounts to root", Severity.CRITICAL)
def test_no_socket_or_device_gives_the_agent_root(evidence: Evidence, check: Checker) -> None:
    """Whoever reads a raw disk, or starts a container, reads every keyring on the host.

    Expected: No container runtime's socket, other user's session, disk, memory device or password hash.
    Fix: Restore the owner and mode that its package gave it.
    """
    for user in evidence.agent_users:
        search, clean = evidence.searches[user], f"none is open to {user}"
        check.no_hits(search, ["socket", "device"], clean, is_root_socket_or_device)


@control("PRIV-09", "The agent cannot log in as anyone else", Severity.CRITICAL)
def test_the_agent_cannot_log_in_as_anyone_else(evidence: Evidence, check: Checker) -> None:
    """`su` and `ssh localhost` need no privilege, only an account that lets the agent in.

    Expected: No account has an empty password, and the agent can read no SSH key that an account accepts.
    Fix: Lock the account with `passwd -l`, or take the key out of its authorized_keys.
    """
    found = evidence.accounts
    check.none((f"{name} has an empty password" for name in found.passwordless), "no password is empty")
    for user in evidence.agent_users:
        keys = (hit for hit in evidence.searches[user].finds if hit.kind == "ssh-key")
        logins = ((key, name) for key in keys for name in found.logins.get(key.detail, ()) if name != user)
        faults = (f"{user} can read {key.path}, which logs in as {name}" for key, name in logins)
        check.none(faults, f"{user} can read no key that another account accepts")


@control("PRIV-10", "The agent cannot leave its unit or its uid", Severity.CRITICAL)
def test_the_agent_cannot_leave_its_unit(evidence: Evidence, check: Checker) -> None:
    """The port block goes by uid, so a subordinate uid passes it. And cron mails what a job prints.

    Expected: The agent's user has no subordinate ids, cron or at jobs, or lingering.
    Fix: Run `sendless apply`. Remove by hand any job under /etc/cron.d that names the agent's user.
    """
    for user in evidence.agent_users:
        escapes = evidence.account(user).escapes
        check.none((f"{user} has {escape}" for escape in escapes), f"{user} has none of these")
