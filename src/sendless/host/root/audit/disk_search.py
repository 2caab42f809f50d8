"""Search all that an agent's user can access for programs, credentials and ways to gain privileges."""

import contextlib
import errno
import glob
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator
from functools import partial

from sendless.host.common import host_key
from sendless.host.root.audit import credentials, packages, programs, running, system, trusted_files, walk
from sendless.host.root.audit.egress_keys import EgressKeys, key_hit
from sendless.host.root.audit.facts import SearchHit, SearchResult
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.scope import AgentScope, Scope
from sendless.host.root.audit.system import is_within, user_name
from sendless.host.root.audit.walk import Entry

TIMEOUT_SECONDS = 1200
MAX_HITS = 200  # of one kind
SYSTEM_FOLDERS = ("/etc/", "/usr/", "/boot/", "/root/", "/home/", "/run/", "/var/lib/", "/var/spool/")
SHADOW_FILES = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/var/backups/shadow.bak")
MEMORY_DEVICES = ("mem", "kmem", "port")
VANISHED_ERRNOS = (errno.ENOENT, errno.ELOOP, errno.ESRCH)
# A snap is a read-only image. One that the store has not signed has a revision such as x1.
STORE_SNAP = re.compile(r"/snap/[^/]+/\d+/")
KEYRINGS = (".local/share/gogcli/keyring/*", ".config/gogcli/keyring/*")
LOGIN_FILES = "/etc/environment /etc/login.defs /etc/profile /etc/profile.d/* /etc/bash.bashrc"


def collect(scope: Scope) -> dict[str, SearchResult]:
    results, credential = {}, scope.page.credential if scope.page and scope.depth != "quick" else None
    page_key = credentials.tls_key_mark(host_key.decrypt(credential) or b"") if credential else None
    for agent in scope.agents:
        keys = EgressKeys.decrypt(agent.egress) if agent.egress and scope.depth != "quick" else None
        context, search = UserContext.for_login(agent.user), partial(_search, scope, agent, keys, page_key)
        results[agent.user] = context.run(search, TIMEOUT_SECONDS, keep_root_euid=True)
    return results


def _search(scope: Scope, agent: AgentScope, keys: EgressKeys | None, page_key: bytes | None) -> SearchResult:
    home, mounts = os.path.realpath(system.lookup_user(agent.user).pw_dir), walk.read_mounts()
    euids = {pid: system.process_status(pid).get("Uid", "").split()[1:2] for pid in running.pids()}
    agent_pids = [pid for pid, euid in euids.items() if str(os.getuid()) in euid]
    search_path = _search_path(scope.agent_search_path, home, agent_pids)
    result = SearchResult(search_path, egress_keys=keys.searchable if keys else None, page_key=bool(page_key))
    search = DiskSearch(result, home, *agent.owned_paths, keys=keys, page_key=page_key)
    for name, path in _commands(search_path):
        with search.recording_errors(path):
            search.visit_command(name, walk.entry_at(path, mounts))
    if scope.depth != "quick":
        # The gateway's own /tmp lies in a folder that only root can enter.
        private = [f"{tmp}/systemd-private-*-{agent.gateway_unit}-*/tmp" for tmp in ("/tmp", "/var/tmp")]
        for root in ("/", *(path for pattern in private for path in glob.glob(pattern))):
            for entry in walk.walk(walk.entry_at(root, mounts), mounts, search.result):
                search.visit(entry)
        for pid in agent_pids:
            with search.recording_errors(f"/proc/{pid}"):
                search.visit_process(pid)
        for hit in keys.hits_outside_files(agent_pids) if keys else ():
            search.add(hit)
        for hit in (*trusted_files.referenced_by_others(agent.user, home), *trusted_files.run_by_others()):
            search.add(hit)
        for pattern in KEYRINGS:  # The walk misses one that `apply` has closed.
            for path in glob.glob(f"{glob.escape(home)}/{pattern}"):
                search.add(SearchHit("google", path, "an entry of a gog keyring that the agent has had"))
        if (command := agent.openclaw_command) and trusted_files.user_controls(command):
            search.add(SearchHit("trusted", command, "is the OpenClaw that applies the tool policy"))
    return search.finish()


def _search_path(unit_path: str, home: str, pids: list[int]) -> list[str]:
    """The PATH of the unit, of its processes and of a login. Start-up files are read, never run."""
    settings = [unit_path, *(running.environment(pid).get("PATH", "") for pid in pids)]
    files = [path for pattern in LOGIN_FILES.split() for path in glob.glob(pattern)]
    for path in (*files, *(f"{home}/{name}" for name in (".profile", ".bash_profile", ".bashrc"))):
        with contextlib.suppress(OSError):
            settings += [line.partition("PATH=")[2] for line in system.config_lines(path) if "PATH=" in line]
    expanded = re.sub(r"\$HOME\b|\$\{HOME\}|~", lambda _: home, ":".join(settings))
    folders = [*re.findall(r"(?<![^:\"'])/[^:\"'\s;]+", expanded), f"{home}/bin", f"{home}/.local/bin"]
    return list(dict.fromkeys(walk.shorten(folder) for folder in folders))[:64]


def _commands(folders: list[str]) -> Iterator[tuple[str, str]]:
    """Each command on the PATH, with the file that it resolves to."""
    for folder in dict.fromkeys(map(os.path.realpath, folders)):
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            for child in listing:
                yield child.path, os.path.realpath(child.path) if child.is_symlink() else child.path


class DiskSearch:
    def __init__(
        self,
        result: SearchResult,
        *owned_paths: str,
        keys: EgressKeys | None = None,
        page_key: bytes | None = None,
    ) -> None:
        self.result, self.keys, self.page_key = result, keys, page_key
        self.owned = (*owned_paths, f"/run/user/{os.getuid()}")
        self.counts: Counter[str] = Counter()
        self.hits: dict[tuple[str, str], SearchHit] = {}
        self.md5s: dict[tuple[str, str], str] = {}
        self.privileged: dict[str, tuple[list[str], os.stat_result]] = {}  # by path
        self.last_writable = "\0"  # the contents of a writable folder get no hits of their own

    def add(self, hit: SearchHit, md5: str | None = None) -> None:
        hit.path = walk.shorten(self.keys.redact(hit.path) if self.keys else hit.path)
        if (key := (hit.kind, hit.path)) in self.hits:
            return
        self.counts[hit.kind] += 1
        if self.counts[hit.kind] > MAX_HITS:
            self.result.left_out[hit.kind] = self.counts[hit.kind] - MAX_HITS
            return
        self.hits[key] = hit
        if md5:
            self.md5s[key] = md5

    @contextlib.contextmanager
    def recording_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._record_error(path, error)

    def _record_error(self, path: str, error: OSError) -> None:
        if error.errno not in VANISHED_ERRNOS:
            walk.record_gap(self.result, path, f"could not be read: {error.strerror}")

    def visit_command(self, name: str, entry: Entry) -> None:
        if stat.S_ISREG(entry.status.st_mode) and (entry.permits(os.X_OK) or entry.permits(os.R_OK)):
            self.examine_file(entry, command=name)

    def visit(self, entry: Entry) -> None:
        self.result.files += 1
        mode = entry.status.st_mode
        try:
            if stat.S_ISREG(mode):
                if entry.permits(os.R_OK) or entry.permits(os.X_OK):
                    self.examine_file(entry)
            elif stat.S_ISSOCK(mode):
                if entry.status.st_uid != os.getuid() and entry.permits(os.W_OK):
                    self.add(SearchHit("socket", entry.path, "the agent can connect to it"))
            elif stat.S_ISBLK(mode) or (stat.S_ISCHR(mode) and entry.name in MEMORY_DEVICES):
                usable = "nodev" not in entry.mount.options
                if usable and (entry.permits(os.R_OK) or entry.permits(os.W_OK)):
                    self.add(SearchHit("device", entry.path, "the agent can open it"))
            if self.is_system_file(entry.path):
                self._examine_system_file(entry)
        except OSError as error:
            self._record_error(entry.path, error)

    def is_system_file(self, path: str) -> bool:
        return path.startswith(SYSTEM_FOLDERS)

    def _examine_system_file(self, entry: Entry) -> None:
        mode, path = entry.status.st_mode, entry.path
        if stat.S_ISLNK(mode):
            if not is_within(path, *self.owned, self.last_writable) and trusted_files.user_controls(path):
                self.add(SearchHit("writable", path, "is a link to something that the agent can change"))
        elif (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) and entry.permits(os.W_OK):
            if is_within(path, *self.owned, self.last_writable):
                return
            self.last_writable = path
            if not (mode & stat.S_ISVTX and path.startswith(("/var/", "/run/"))):  # such as /run/lock
                owner = user_name(entry.status.st_uid)
                self.add(SearchHit("writable", path, f"is {stat.filemode(mode)} {owner}"))

    def examine_file(self, entry: Entry, command: str | None = None) -> None:
        path, status = entry.path, entry.status
        with open(entry.open(), "rb") as file:
            head = os.pread(file.fileno(), credentials.HEAD_BYTES, 0)

            def add(kind: str, detail: str, with_md5: bool = False) -> None:
                detail += f", run as {command}" if command and command != path else ""
                md5 = packages.md5(file) if with_md5 else None
                self.add(SearchHit(kind, path, detail, on_path=bool(command)), md5)

            if self.keys and not command:
                # All of a file of the agent's own, since OpenClaw keeps its state in databases and long logs.
                is_own = status.st_uid == os.getuid()
                if names := self.keys.names_in_file(file.fileno()) if is_own else self.keys.names_in(head):
                    self.add(key_hit(path, names))
            if self.page_key and not command and credentials.holds_tls_key(head, self.page_key):
                add("page-key", "holds the page's TLS key")
            is_executable = status.st_mode & 0o111
            if description := programs.gog(file, head):
                add("gog", description)
            elif is_executable and os.path.basename(command or path) == "gog":
                add("gog", "a program named gog")
            elif programs.has_mailer_name(path, head):
                add("mailer", "a mail program")
            elif command:
                return  # the walk does the other checks
            elif programs.speaks_smtp(path, file, head, status.st_size):
                add("speaks-smtp", "a program that speaks SMTP", with_md5=True)
            if not head.startswith(programs.ELF):
                if path in SHADOW_FILES:
                    add("device", "holds password hashes")
                elif not credentials.LIBRARY.search(path) and (match := credentials.recognise(path, head)):
                    add(*match, with_md5=status.st_size <= credentials.HEAD_BYTES * 32)
            elif is_executable and "nosuid" not in entry.mount.options and status.st_uid != os.getuid():
                if not (entry.permits(os.X_OK) and (gains := programs.privileges(file.fileno(), status))):
                    return
                if entry.mount.kind == "squashfs" and STORE_SNAP.match(path):
                    self.add(SearchHit("privileged", path, ", ".join(gains), bool(command), vouched=True))
                else:
                    self.privileged[path] = gains, status
                    add("privileged", ", ".join(gains), with_md5=True)

    def visit_process(self, pid: int) -> None:
        """A program can run on after its file is deleted, and a credential can live in an environment."""
        with open(f"/proc/{pid}/exe", "rb") as file:
            if description := programs.gog(file, file.read(4)):
                self.add(SearchHit("gog", f"/proc/{pid}/exe", f"{description}, running"))
        if credential := credentials.recognise("", system.read_text(f"/proc/{pid}/environ").encode()):
            self.add(SearchHit(credential[0], f"/proc/{pid}/environ", credential[1]))

    def finish(self) -> SearchResult:
        shipped = packages.files_with(set(self.md5s.values()))
        for key, md5 in self.md5s.items():
            hit, files = self.hits[key], shipped.get(md5, [])
            same = [file for file in files if os.path.realpath(file.path) == hit.path]
            hit.packaged_as = next((file.path for file in same or files), None)
            if hit.kind == "privileged":
                hit.vouched = any(file.vouches_for(*self.privileged[hit.path]) for file in same)
        self.result.finds = sorted(self.hits.values(), key=lambda hit: (hit.kind, hit.path))
        return self.result
