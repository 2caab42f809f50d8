"""Search all that an agent's user can access. The parts of the search run at once, as processes."""

import glob
from collections.abc import Callable
from functools import partial

from sendless.host.common import host_key
from sendless.host.root.audit import credentials, path_search, processes, system, trusted_files, walk
from sendless.host.root.audit.basic_facts import SearchHit, SearchResult
from sendless.host.root.audit.disk_search import DiskSearch, Find
from sendless.host.root.audit.egress_keys import EgressKeys, key_hit
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import AgentScope, Scope
from sendless.host.root.audit.walk import Entry, Share

KEYRINGS = (".local/share/gogcli/keyring/*", ".config/gogcli/keyring/*")


def collect(scope: Scope) -> dict[str, SearchResult]:
    """A quick scope has only the PATH searched."""
    if scope.depth == "quick":
        return path_search.collect([agent.user for agent in scope.agents], scope.agent_search_path)
    credential = scope.page.credential if scope.page else None
    page_key = credentials.tls_key_mark(host_key.decrypt(credential) or b"") if credential else None
    return {agent.user: _search(agent, scope.agent_search_path, page_key) for agent in scope.agents}


def _search(agent: AgentScope, unit_path: str, page_key: bytes | None) -> SearchResult:
    keys = EgressKeys.decrypt(agent.egress) if agent.egress else None
    context = UserContext.for_login(agent.user)
    search = _AgentSearch(agent, context.uid, keys, page_key)
    # The PATH comes first, since the first hit on a file is the one that is kept.
    parts: list[Callable[[], None]] = [
        partial(path_search.visit_commands, search, unit_path, search.home),
        *(partial(search.visit_disks, share) for share in walk.shares()),
        search.visit_the_rest,
    ]
    search.run_parts(context, parts)
    search.result.egress_keys, search.result.page_key = keys.searchable if keys else None, bool(page_key)
    return search.finish()


class _AgentSearch(DiskSearch):
    """Also looks for the keys of the agent's egress service, and for the page's TLS key."""

    def __init__(self, agent: AgentScope, uid: int, keys: EgressKeys | None, page_key: bytes | None) -> None:
        self.agent, self.uid, self.keys, self.page_key = agent, uid, keys, page_key
        self.home = system.home_of(agent.user)
        super().__init__(self.home, *agent.owned_paths, f"/run/user/{uid}")

    def visit_disks(self, share: Share) -> None:
        mounts, unit = walk.read_mounts(), self.agent.gateway_unit
        # The gateway's own /tmp lies in a folder that only root can enter.
        private = [f"{tmp}/systemd-private-*-{unit}-*/tmp" for tmp in ("/tmp", "/var/tmp")]
        for root in ("/", *(path for pattern in private for path in glob.glob(pattern))):
            self.visit_tree(walk.entry_at(root, mounts), mounts, share=share)

    def visit_the_rest(self) -> None:
        """What no walk sees."""
        agent, pids = self.agent, processes.running_as(self.uid)
        for pid in pids:
            with self.recording_errors(f"/proc/{pid}"):
                self.visit_process(pid)
        for hit in self.keys.hits_outside_files(pids) if self.keys else ():
            self.add(hit)
        for hit in (
            *trusted_files.referenced_by_others(agent.user, self.home),
            *trusted_files.run_by_others(),
        ):
            self.add(hit)
        for pattern in KEYRINGS:  # The walk misses one that `apply` has closed.
            for path in glob.glob(f"{glob.escape(self.home)}/{pattern}"):
                self.add(SearchHit("google", path, "an entry of a gog keyring that the agent has had"))
        if (command := agent.openclaw_command) and trusted_files.user_controls(command):
            self.add(SearchHit("trusted", command, "is the OpenClaw that applies the tool policy"))

    def redact(self, path: str) -> str:
        return self.keys.redact(path) if self.keys else path

    def finds_in(self, entry: Entry, fd: int, head: bytes, command: str | None) -> list[Find]:
        finds = super().finds_in(entry, fd, head, command)
        if self.keys and not command:
            # All of a file of the agent's own, since OpenClaw keeps its state in databases and long logs.
            is_own = entry.status.st_uid == self.uid
            if names := self.keys.names_in_file(fd) if is_own else self.keys.names_in(head):
                finds.append(Find(key_hit(entry.path, names)))
        if self.page_key and not command and credentials.holds_tls_key(head, self.page_key):
            finds.append(Find(SearchHit("page-key", entry.path, "holds the page's TLS key")))
        return finds
