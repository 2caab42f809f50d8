"""Find the ways in which a user could become root, or someone who can. Changes nothing.

These are the findings of the PRIV controls that leave little doubt, found without reading every file.
"""

import os
import pwd
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from sendless.host.common.remote_call import Problem
from sendless.host.root.audit import accounts, processes, system, trusted_files, walk
from sendless.host.root.audit.basic_facts import Accounts, Route, SearchHit
from sendless.host.root.audit.disk_search import SHADOW_FILES, DiskSearch
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.system import is_within
from sendless.host.root.audit.walk import Entry

ROOT_GROUPS = {"root", "sudo", "admin", "wheel", "disk", "shadow", "docker", "lxd", "incus-admin", "libvirt"}
ROOT_SOCKETS = re.compile(
    r"docker|containerd|podman|cri-?o|buildkit|/(lxd|incus)/unix\.socket$|libvirt-sock$|/systemd/private$"
    r"|/ssh-[^/]+/agent\.|/tmux-\d+/"
)
# Where a file that can be changed is code or settings for root or a login, and not some service's data.
TRUSTED_PLACES = re.compile(
    r"/(etc(?!/sendless/)|usr|boot|root|opt/sendless|run/systemd|var/spool/cron|var/lib/dpkg)(/|$)"
    r"|/(opt|home|var|var/lib)?$|/home/[^/]+/\."
)
# Without `whole_disks` it looks at these, and at the top three levels of everything else.
USUAL_PLACES = ("/etc", "/run", "/dev", "/usr/local/bin", "/usr/local/sbin", "/opt/sendless/lib")
USUAL_DEPTH = 3
CLOSE_IT = "Correct its owner or mode, or close it to that user with `setfacl -m u:USER:--- PATH`."


@dataclass(frozen=True)
class RoutesRequest:
    users: list[str]  # One that does not exist yet is judged as `apply` will make it.
    whole_disks: bool = False
    # Judge every user as `apply` will leave it, and without these sudoers files.
    after_apply_without: list[str] | None = None


def find_routes(request: RoutesRequest) -> list[Route]:
    existing = {entry.pw_name for entry in pwd.getpwall()}
    try:
        pretended = set(request.users) - existing if request.after_apply_without is None else request.users
        if pretended:
            from sendless.host.root.audit import rehearsal  # imported late: most runs have no need of it

            rehearsal.pretend(pretended, request.after_apply_without or ())
        found = accounts.collect(request.users)
        routes = [route for user in request.users for route in routes_of(user, found, request.whole_disks)]
        if request.after_apply_without is None:
            routes += _through_processes(request.users, found)
    except (system.CollectionError, OSError) as error:
        raise Problem(f"could not check whether an agent can become root: {error}.") from None
    return routes + [
        Route(user, "PRIV-09", f"{name} has an empty password", f"Run `passwd -l {name}`.")
        for name in found.passwordless
        for user in request.users
    ]


def routes_of(user: str, found: Accounts, whole_disks: bool = False) -> list[Route]:
    hits = _search(user, whole_disks)
    return [*_through_account(user, found), *(route for hit in hits for route in _through(hit, user, found))]


def is_root_socket_or_device(hit: SearchHit) -> bool:
    return hit.kind == "device" or (hit.kind == "socket" and bool(ROOT_SOCKETS.search(hit.path)))


def _through_account(user: str, found: Accounts) -> Iterator[Route]:
    account = found.users[user]
    if account.namesakes:
        what = f"it shares its uid with {', '.join(account.namesakes)}"
        yield Route(user, "PRIV-01", what, "Give each account a uid of its own.")
    for group in sorted(ROOT_GROUPS.intersection([account.group, *account.groups])):
        yield Route(user, "PRIV-02", f"it is in the group {group}", "Take it out of that group.")
    for grant in account.grants:
        yield Route(user, "PRIV-03", f"it has {grant}", "Take that user out of the rule, or remove the rule.")


def _through_processes(users: list[str], found: Accounts) -> Iterator[Route]:
    """A process keeps a group that its user has since left."""
    accounts_by_uid = {str(found.users[user].uid): found.users[user] for user in users}
    for pid in processes.pids():
        status = processes.process_status(pid)
        if account := accounts_by_uid.get("".join(status.get("Uid", "").split()[:1])):
            held = {system.group_name(int(gid)) for gid in f"{status['Gid']} {status['Groups']}".split()}
            for group in sorted(held & ROOT_GROUPS - {account.group, *account.groups}):
                yield Route(account.name, "PRIV-02", f"its process {pid} has the group {group}", "End it.")


def _through(hit: SearchHit, user: str, found: Accounts) -> Iterator[Route]:
    route = partial(Route, user, path=hit.path)
    if hit.kind == "privileged" and not hit.vouched:
        what = f"it can run {hit.path}, to which no package gave {hit.detail}"
        yield route("PRIV-04", what, CLOSE_IT)
    elif (hit.kind == "writable" and _is_trusted(hit.path)) or (hit.kind == "trusted" and hit.is_run):
        yield route("PRIV-07", f"it can change {hit.path}, which {hit.detail}", CLOSE_IT)
    elif is_root_socket_or_device(hit):
        yield route("PRIV-08", f"it can open {hit.path}", CLOSE_IT)
    elif hit.kind == "ssh-key":
        for name in sorted(set(found.logins.get(hit.detail, ())) - {user}):
            what = f"it can read {hit.path}, which logs in as {name}"
            yield route("PRIV-09", what, f"Take that key out of the authorized_keys of {name}.")


def _is_trusted(path: str) -> bool:
    logins = (entry for entry in pwd.getpwall() if not entry.pw_shell.endswith(("nologin", "false")))
    return bool(TRUSTED_PLACES.match(path)) or any(entry.pw_dir == path for entry in logins)


def _search(user: str, whole_disks: bool) -> list[SearchHit]:
    home, mounts = system.home_of(user), walk.read_mounts()
    places = (*USUAL_PLACES, f"{home}/.ssh")
    on_the_way = system.parents_of(places)

    def enters(path: str) -> bool:
        return whole_disks or path.count("/") < USUAL_DEPTH or path in on_the_way or is_within(path, *places)

    def visit_disks(share: walk.Share) -> None:
        search.visit_tree(root, mounts, enters, share)

    def visit_the_rest() -> None:
        search.visit(root)
        for hit in (*trusted_files.referenced_by_others(user, home), *trusted_files.run_by_others()):
            search.add(hit)

    context, root = UserContext.for_login(user), walk.entry_at("/", mounts)
    search, shares = (
        _PrivilegeSearch(home, f"/run/user/{context.uid}"),
        walk.shares() if whole_disks else [walk.ALL],
    )
    search.run_parts(context, [*(partial(visit_disks, share) for share in shares), visit_the_rest])
    return search.finish().finds


class _PrivilegeSearch(DiskSearch):
    """Opens only the files whose mode or place says that they could matter."""

    def is_system_file(self, path: str) -> bool:
        return bool(TRUSTED_PLACES.match(path)) or path.rpartition("/")[0] == "/home"

    def examine_file(self, entry: Entry, command: str | None = None) -> None:
        mode, path = entry.status.st_mode, entry.path
        if (
            mode & (stat.S_ISUID | stat.S_ISGID)
            or (mode & 0o111 and "security.capability" in os.listxattr(path, follow_symlinks=False))
            or path in SHADOW_FILES
            or "/.ssh/" in path
        ):
            super().examine_file(entry)
