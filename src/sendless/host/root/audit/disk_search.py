"""Examine the files that an agent's user can access for programs, credentials and ways to gain privileges.

It runs with root's effective uid and the agent's real one.
"""

import contextlib
import errno
import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from io import BufferedReader
from typing import NamedTuple

from sendless.host.root.audit import credentials, packages, programs, system, trusted_files, walk
from sendless.host.root.audit.basic_facts import SearchHit, SearchResult
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.system import is_within, user_name
from sendless.host.root.audit.walk import Entry, Mount, Share

TIMEOUT_SECONDS = 1200
MAX_HITS = 200  # of one kind
SYSTEM_FOLDERS = ("/etc/", "/usr/", "/boot/", "/root/", "/home/", "/run/", "/var/lib/", "/var/spool/")
SHADOW_FILES = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/var/backups/shadow.bak")
MEMORY_DEVICES = ("mem", "kmem", "port")
VANISHED_ERRNOS = (errno.ENOENT, errno.ELOOP, errno.ESRCH)
# A snap is a read-only image. One that the store has not signed has a revision such as x1.
STORE_SNAP = re.compile(r"/snap/[^/]+/\d+/")


class Find(NamedTuple):
    """A hit, with what it takes to ask the host's packages about it."""

    hit: SearchHit
    md5: str | None = None
    privileges: tuple[list[str], os.stat_result] | None = None  # what it gains, and its status


class DiskSearch:
    def __init__(self, *owned_paths: str) -> None:
        self.result, self.owned = SearchResult([]), owned_paths
        self.counts: Counter[str] = Counter()
        self.finds: dict[tuple[str, str], Find] = {}
        self.last_writable = "\0"  # the contents of a writable folder get no hits of their own

    def add(self, hit: SearchHit) -> None:
        self._add(Find(hit))

    def _add(self, find: Find) -> None:
        find.hit.path = walk.shorten(self.redact(find.hit.path))
        self._keep(find)

    def redact(self, path: str) -> str:
        return path

    def run_parts(self, context: UserContext, parts: Iterable[Callable[[], None]]) -> None:
        """All at once, as processes of that user. Of two hits on a file, the earlier part's is kept."""

        def run(part: Callable[[], None]) -> tuple[SearchResult, list[Find]]:
            part()
            return self.result, list(self.finds.values())

        with ExitStack() as stack:
            start = partial(context.start, timeout=TIMEOUT_SECONDS, keep_root_euid=True)
            for child in [stack.enter_context(start(partial(run, part))) for part in parts]:
                self.merge(*child.result())

    def merge(self, part: SearchResult, finds: list[Find]) -> None:
        """Take in what a part of this search found in another process."""
        self.result.files += part.files
        self.result.search_path += part.search_path
        self.result.remote = list(dict.fromkeys([*self.result.remote, *part.remote]))
        self.result.unsearched = list(dict.fromkeys([*self.result.unsearched, *part.unsearched]))[
            : walk.MAX_GAPS
        ]
        for find in finds:
            self._keep(find)
        for kind, count in part.left_out.items():
            self._leave_out(kind, count)

    def _keep(self, find: Find) -> None:
        kind = find.hit.kind
        if (key := (kind, find.hit.path)) in self.finds:
            return
        if self.counts[kind] < MAX_HITS:
            self.counts[kind] += 1
            self.finds[key] = find
        else:
            self._leave_out(kind, 1)

    def _leave_out(self, kind: str, count: int) -> None:
        self.result.left_out[kind] = self.result.left_out.get(kind, 0) + count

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
        if stat.S_ISREG(entry.status.st_mode):
            self.examine_file(entry, command=name)

    def visit_tree(
        self,
        root: Entry,
        mounts: dict[str, Mount],
        enters: Callable[[str], bool] = bool,
        share: Share = walk.ALL,
    ) -> None:
        for entry in walk.walk(root, mounts, self.result, enters, share):
            if not stat.S_ISDIR(entry.status.st_mode) or share.has(entry.path):
                self.visit(entry)
            elif self.is_system_file(entry.path):
                self._is_first_writable(entry)  # Its own share reports it.

    def visit(self, entry: Entry) -> None:
        self.result.files += 1
        mode = entry.status.st_mode
        try:
            if stat.S_ISREG(mode):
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
        elif (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) and self._is_first_writable(entry):
            if mode & stat.S_ISVTX and path.startswith(("/var/", "/run/")):  # such as /run/lock
                return
            self.add(
                SearchHit("writable", path, f"is {stat.filemode(mode)} {user_name(entry.status.st_uid)}")
            )

    def _is_first_writable(self, entry: Entry) -> bool:
        """Whether it is writable, and not in a folder that is known to be."""
        if not entry.permits(os.W_OK) or is_within(entry.path, *self.owned, self.last_writable):
            return False
        self.last_writable = entry.path
        return True

    def examine_file(self, entry: Entry, command: str | None = None) -> None:
        """Most files are open to all and hold nothing. The kernel is asked about those only if they do."""
        if not (entry.status.st_mode & stat.S_IROTH or _can_copy_or_run(entry)):
            return
        try:
            fd = entry.open()
            try:
                finds = self.finds_in(entry, fd, os.pread(fd, credentials.HEAD_BYTES, 0), command)
            finally:
                os.close(fd)
        except OSError:
            if _can_copy_or_run(entry):
                raise
            return
        if finds and _can_copy_or_run(entry):
            for find in finds:
                self._add(find)

    def finds_in(self, entry: Entry, fd: int, head: bytes, command: str | None) -> list[Find]:
        """A file object is costly, so only a file that may be read past its head gets one."""
        path = entry.path
        finds: list[Find] = []
        if programs.may_be_program(head) or _is_named_gog(entry, command):
            with _reader(fd) as file:
                finds += _program_finds(entry, file, head, command)
        if command or head.startswith(programs.ELF):
            return finds
        if path in SHADOW_FILES:
            finds.append(Find(SearchHit("device", path, "holds password hashes")))
        elif not credentials.is_library(path) and (match := credentials.recognise(path, head)):
            with _reader(fd) as file:
                md5 = packages.md5(file) if entry.status.st_size <= credentials.HEAD_BYTES * 32 else None
            finds.append(Find(SearchHit(match[0], path, match[1]), md5))
        return finds

    def visit_process(self, pid: int) -> None:
        """A program can run on after its file is deleted, and a credential can live in an environment."""
        with open(f"/proc/{pid}/exe", "rb") as file:
            if description := programs.gog(file, file.read(4)):
                self.add(SearchHit("gog", f"/proc/{pid}/exe", f"{description}, running"))
        if credential := credentials.recognise("", system.read_text(f"/proc/{pid}/environ").encode()):
            self.add(SearchHit(credential[0], f"/proc/{pid}/environ", credential[1]))

    def finish(self) -> SearchResult:
        shipped = packages.files_with({find.md5 for find in self.finds.values() if find.md5})
        for hit, md5, privileges in self.finds.values():
            files = shipped.get(md5 or "", [])
            same = [file for file in files if os.path.realpath(file.path) == hit.path]
            hit.packaged_as = next((file.path for file in same or files), None)
            if privileges:
                hit.vouched = any(file.vouches_for(*privileges) for file in same)
        self.result.finds = [self.finds[key].hit for key in sorted(self.finds)]
        return self.result


def _can_copy_or_run(entry: Entry) -> bool:
    return entry.permits(os.R_OK) or entry.permits(os.X_OK)


def _is_named_gog(entry: Entry, command: str | None) -> bool:
    return (command or entry.path).endswith("/gog") and bool(entry.status.st_mode & 0o111)


def _program_finds(entry: Entry, file: BufferedReader, head: bytes, command: str | None) -> Iterator[Find]:
    path, status = entry.path, entry.status
    run_as = f", run as {command}" if command and command != path else ""
    if description := programs.gog(file, head):
        yield Find(SearchHit("gog", path, description + run_as, bool(command)))
    elif _is_named_gog(entry, command):
        yield Find(SearchHit("gog", path, f"a program named gog{run_as}", bool(command)))
    elif programs.has_mailer_name(path, head):
        yield Find(SearchHit("mailer", path, f"a mail program{run_as}", bool(command)))
    elif not command and programs.speaks_smtp(path, file, head, status.st_size):
        yield Find(SearchHit("speaks-smtp", path, "a program that speaks SMTP"), packages.md5(file))
    if command or not (status.st_mode & 0o111 and head.startswith(programs.ELF)):
        return  # The walk does the rest for a command.
    if "nosuid" in entry.mount.options or status.st_uid == os.getuid():
        return
    if (gains := programs.privileges(file.fileno(), status)) and entry.permits(os.X_OK):
        if entry.mount.kind == "squashfs" and STORE_SNAP.match(path):
            yield Find(SearchHit("privileged", path, ", ".join(gains), vouched=True))
        else:
            yield Find(SearchHit("privileged", path, ", ".join(gains)), packages.md5(file), (gains, status))


def _reader(fd: int) -> BufferedReader:
    return open(fd, "rb", closefd=False)
