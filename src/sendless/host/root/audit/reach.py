"""Search all that an agent's user can reach for programs, credentials and ways up."""

import contextlib
import errno
import glob
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator
from functools import partial

from sendless.host.root.audit import credentials, programs, running, trust, walk
from sendless.host.root.audit.brief import AgentBrief, Brief
from sendless.host.root.audit.facts import Find, Reach
from sendless.host.root.audit.impersonation import Persona, status_of
from sendless.host.root.audit.system import account, group_name, lines, text, user_name, within
from sendless.host.root.audit.walk import Entry

SECONDS = 1200
MOST = 200  # of one kind
SYSTEM = ("/etc/", "/usr/", "/boot/", "/root/", "/home/", "/run/", "/var/lib/", "/var/spool/")
ROOT_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/var/backups/shadow.bak")
MEMORY_DEVICES = ("mem", "kmem", "port")
GONE = (errno.ENOENT, errno.ELOOP, errno.ESRCH)
LOGIN_FILES = "/etc/environment /etc/login.defs /etc/profile /etc/profile.d/* /etc/bash.bashrc"


def collect(brief: Brief) -> dict[str, Reach]:
    return {
        agent.user: Persona.login(agent.user).look(partial(search, brief, agent), SECONDS)
        for agent in brief.agents
    }


def search(brief: Brief, agent: AgentBrief) -> Reach:
    home, table = os.path.realpath(account(agent.user).pw_dir), walk.mounts()
    theirs = [pid for pid in running.pids() if str(os.getuid()) in status_of(pid).get("Uid", "").split()[1:2]]
    searcher = Searcher(
        Reach(search_path(brief.path, home, theirs)), (home, *agent.own), brief.depth != "quick"
    )
    for name, path in commands(searcher.reach.search_path):
        with searcher.careful(path):
            searcher.command(name, walk.entry_at(path, table))
    if brief.depth != "quick":
        # The gateway's own /tmp lies in a folder that only root can enter.
        private = [f"{tmp}/systemd-private-*-{agent.gateway}-*/tmp" for tmp in ("/tmp", "/var/tmp")]
        for root in ("/", *(path for pattern in private for path in glob.glob(pattern))):
            for entry in walk.walk(walk.entry_at(root, table), table, searcher.reach):
                searcher.visit(entry)
        for pid in theirs:
            with searcher.careful(f"/proc/{pid}"):
                searcher.process(pid)
        for find in (*trust.named_by_others(agent.user, home), *trust.run_by_others()):
            searcher.add(find)
        if agent.command and trust.controlled(agent.command):
            searcher.add(Find("trusted", agent.command, "is the OpenClaw that applies the tool policy"))
    return searcher.finish()


def search_path(in_unit: str, home: str, pids: list[int]) -> list[str]:
    """The PATH of the unit, of its processes and of a login. Start-up files are read, never run."""
    settings = [in_unit, *(running.environment(pid).get("PATH", "") for pid in pids)]
    files = [path for pattern in LOGIN_FILES.split() for path in glob.glob(pattern)]
    for path in (*files, *(f"{home}/{name}" for name in (".profile", ".bash_profile", ".bashrc"))):
        with contextlib.suppress(OSError):
            settings += [line.partition("PATH=")[2] for line in lines(path) if "PATH=" in line]
    expanded = re.sub(r"\$HOME\b|\$\{HOME\}|~", lambda _: home, ":".join(settings))
    folders = [*re.findall(r"(?<![^:\"'])/[^:\"'\s;]+", expanded), f"{home}/bin", f"{home}/.local/bin"]
    return list(dict.fromkeys(walk.shorten(folder) for folder in folders))[:64]


def commands(folders: list[str]) -> Iterator[tuple[str, str]]:
    """Each name on the PATH, with the file that it leads to."""
    for folder in dict.fromkeys(map(os.path.realpath, folders)):
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            for child in listing:
                yield child.path, os.path.realpath(child.path) if child.is_symlink() else child.path


class Searcher:
    def __init__(self, reach: Reach, own: tuple[str, ...], thorough: bool) -> None:
        self.reach, self.thorough = reach, thorough
        self.own = (*own, f"/run/user/{os.getuid()}")
        self.counts: Counter[str] = Counter()
        self.found: dict[tuple[str, str], Find] = {}
        self.digests: dict[tuple[str, str], str] = {}
        self.reported = "\0"  # a writable folder, whose contents need no finding of their own

    def add(self, find: Find, digest: str | None = None) -> None:
        find.path = walk.shorten(find.path)
        if (key := (find.kind, find.path)) in self.found:
            return
        self.counts[find.kind] += 1
        if self.counts[find.kind] <= MOST:
            self.found[key] = find
            if digest:
                self.digests[key] = digest

    @contextlib.contextmanager
    def careful(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failed(path, error)

    def failed(self, path: str, error: OSError) -> None:
        if error.errno not in GONE:
            walk.note(self.reach, path, f"could not be read: {error.strerror}")

    def command(self, name: str, entry: Entry) -> None:
        if stat.S_ISREG(entry.status.st_mode) and (entry.permits(os.X_OK) or entry.permits(os.R_OK)):
            self.file(entry, command=name)

    def visit(self, entry: Entry) -> None:
        self.reach.files += 1
        mode = entry.status.st_mode
        try:
            if stat.S_ISREG(mode):
                if entry.permits(os.R_OK) or entry.permits(os.X_OK):
                    self.file(entry)
            elif stat.S_ISSOCK(mode):
                if entry.status.st_uid != os.getuid() and entry.permits(os.W_OK):
                    self.add(Find("socket", entry.path, "the agent can connect to it"))
            elif stat.S_ISBLK(mode) or (stat.S_ISCHR(mode) and entry.name in MEMORY_DEVICES):
                usable = "nodev" not in entry.mount.options
                if usable and (entry.permits(os.R_OK) or entry.permits(os.W_OK)):
                    self.add(Find("device", entry.path, "the agent can open it"))
            if entry.path.startswith(SYSTEM):
                self.system_file(entry)
        except OSError as error:
            self.failed(entry.path, error)

    def system_file(self, entry: Entry) -> None:
        mode, path = entry.status.st_mode, entry.path
        if stat.S_ISLNK(mode):
            if not within(path, *self.own, self.reported) and trust.controlled(path):
                self.add(Find("writable", path, "is a link to something that the agent can change"))
        elif (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) and entry.permits(os.W_OK):
            if within(path, *self.own, self.reported):
                return
            self.reported = path
            if not (mode & stat.S_ISVTX and path.startswith(("/var/", "/run/"))):  # scratch, as /run/lock is
                self.add(Find("writable", path, f"is {stat.filemode(mode)} {user_name(entry.status.st_uid)}"))

    def file(self, entry: Entry, command: str | None = None) -> None:
        path, status = entry.path, entry.status
        with open(entry.open(), "rb") as file:
            head = os.pread(file.fileno(), credentials.HEAD, 0)

            def found(kind: str, detail: str, look_up: bool = False) -> None:
                detail += f", run as {command}" if command and command != path else ""
                self.add(Find(kind, path, detail, bool(command)), programs.md5(file) if look_up else None)

            runnable = status.st_mode & 0o111
            if what := programs.gog(file, head):
                found("gog", what)
            elif runnable and os.path.basename(command or path) == "gog":
                found("gog", "a program named gog")
            elif programs.named_mailer(path, head):
                found("mailer", "a mail program")
            elif command:
                return  # the walk comes to it too
            elif programs.speaks_smtp(path, file, head, status.st_size):
                found("speaks-smtp", "a program that speaks SMTP", look_up=True)
            if not head.startswith(programs.ELF):
                if path in ROOT_SECRETS:
                    found("device", "holds password hashes")
                elif not credentials.LIBRARY.search(path) and (sign := credentials.recognise(path, head)):
                    found(*sign, look_up=status.st_size <= credentials.HEAD * 32)
            elif runnable and "nosuid" not in entry.mount.options and status.st_uid != os.getuid():
                owners = (user_name(status.st_uid), group_name(status.st_gid))
                if entry.permits(os.X_OK) and (gain := programs.privilege(file.fileno(), status, *owners)):
                    found("privileged", gain, look_up=True)
                    if entry.mount.kind == "squashfs" and (snap := re.match(r"/snap/[^/]+/[^/]+(/.+)", path)):
                        self.digests.pop(("privileged", path), None)
                        self.found.get(("privileged", path), Find("", "")).packaged_as = snap[1]

    def process(self, pid: int) -> None:
        """A program can run on after its file is deleted, and a credential can live in an environment."""
        with open(f"/proc/{pid}/exe", "rb") as file:
            if what := programs.gog(file, file.read(4)):
                self.add(Find("gog", f"/proc/{pid}/exe", f"{what}, running"))
        if sign := credentials.recognise("", text(f"/proc/{pid}/environ").encode()):
            self.add(Find(sign[0], f"/proc/{pid}/environ", sign[1]))

    def finish(self) -> Reach:
        shipped = programs.packaged(set(self.digests.values()))
        for key, digest in self.digests.items():
            find, paths = self.found[key], shipped.get(digest, [])
            same = [path for path in paths if os.path.realpath(path) == find.path]
            find.packaged_as = next(iter(same or paths), None)
        self.reach.finds = sorted(self.found.values(), key=lambda find: (find.kind, find.path))
        self.reach.left_out = {kind: count - MOST for kind, count in self.counts.items() if count > MOST}
        return self.reach
