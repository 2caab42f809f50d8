"""Files that an agent's user can change and that someone more privileged runs or trusts.

It runs with root's effective uid and the agent's real one, so `os.access` answers for the agent.
"""

import glob
import os
import re
import stat
from collections.abc import Iterator
from functools import lru_cache

from sendless.host.root.audit import processes
from sendless.host.root.audit.basic_facts import SearchHit
from sendless.host.root.audit.system import config_lines, files_under, is_within, read_text

# The files that tell root's schedulers, shells and loaders what to run.
PRIVILEGED_CONFIGS = """
    /etc/crontab /etc/anacrontab /etc/cron.* /var/spool/cron /etc/rc.local /etc/init.d /etc/profile
    /etc/profile.d /etc/bash.bashrc /etc/environment /etc/ld.so.* /etc/sudoers /etc/sudoers.d /etc/pam.d
    /etc/logrotate.d /etc/udev/rules.d /etc/apt/apt.conf.d /etc/update-motd.d /etc/ssh/sshd_config*
    /etc/ssh/sshrc /etc/systemd/system /run/systemd/system /run/systemd/transient /usr/lib/systemd/system
    /usr/local/lib/systemd/system /root/.*rc /root/.*profile /home/*/.bashrc /home/*/.*profile
"""
ABSOLUTE_PATH = re.compile(r"(?<![\w./~$}*])/[\w.@+/-]+")
UNIT_LINE = re.compile(r"(Exec[A-Za-z]+|Environment(File)?)\s*=")
SEARCH_PATH_SETTING = re.compile(r"PATH\b|secure_path|run-parts|includedir|/ld\.so\.")
INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|perl|ruby|node|php[\d.]*")
BEFORE_A_COMMAND = re.compile(
    r"(^|[;&|(`=:]"
    rf"|(^|[\s/=])({INTERPRETER.pattern}|\.|source|exec|env|then|do|@?include)(\s+-\S+)*\s"
    r"|^(@\w+|([\d*,/-]+\s+){3}\S+\s+\S+)(\s+[\w-]+)?\s"  # cron's time, and perhaps its user
    r""")\s*["'@+!-]*$"""
)


# Most paths start with the same few folders. A search is a process of its own, so no answer outlives it.
_lstat = lru_cache(maxsize=1024)(os.lstat)


@lru_cache(maxsize=1024)
def _is_writable(path: str) -> bool:
    return _lstat(path).st_uid == os.getuid() or os.access(path, os.W_OK)


def user_controls(path: str) -> bool:
    """Whether the user can change what `path` resolves to. No symlink of the user's own is followed."""
    current, parts = "/", path.split("/")
    for _ in range(200):
        if not parts:
            status = _lstat(current)
            is_file_or_dir = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
            return is_file_or_dir and _is_writable(current) and not status.st_mode & stat.S_ISVTX
        child = os.path.normpath(f"{current.rstrip('/')}/{parts.pop(0)}")
        if child in ("/proc", "/sys"):
            return False
        try:
            if _is_writable(current):
                folder = _lstat(current)
                if not stat.S_ISDIR(folder.st_mode):
                    return False
                # In a folder such as /tmp, only the owner of an entry can replace it.
                is_sticky = folder.st_mode & stat.S_ISVTX and folder.st_uid != os.getuid()
                if not is_sticky or _lstat(child).st_uid == os.getuid():
                    return True
            if stat.S_ISLNK(_lstat(child).st_mode):
                target = os.readlink(child)
                current, parts = "/" if target.startswith("/") else current, [*target.split("/"), *parts]
            else:
                current = child
        except OSError:
            return False
    return False


def referenced_by_others(user: str, home: str) -> Iterator[SearchHit]:
    patterns = (path for pattern in PRIVILEGED_CONFIGS.split() for path in glob.glob(pattern))
    pending = [path for path in files_under(*patterns) if not is_within(path, home)]
    visited = set(pending)
    for source in pending:
        instructions = config_lines(source)
        if "/systemd/" in source:
            if f"User={user}" in instructions or "/sendless-openclaw@" in source:
                continue
            instructions = [line for line in instructions if UNIT_LINE.match(line)]
        elif source.endswith(("/ld.so.cache", f"/crontabs/{user}")):
            continue
        for line in instructions:
            for match in ABSOLUTE_PATH.finditer(line):
                if user_controls(path := match[0]):
                    # A folder that is not on a search path is most likely only being backed up.
                    on_search_path = SEARCH_PATH_SETTING.search(f"{source} {line}")
                    if on_search_path or not os.path.isdir(path):
                        is_run = bool(on_search_path) or _is_run(path, source, line[: match.start()])
                        yield SearchHit("trusted", path, f"is named in {source}", is_run=is_run)
                elif path not in visited and is_within(path, "/usr/local", "/opt", "/root", "/srv"):
                    visited.add(path)
                    if not is_within(path, "/opt/sendless") and read_text(path).startswith("#!"):
                        pending.append(path)


def _is_run(path: str, source: str, before: str) -> bool:
    """As against a file that a job only copies or rotates. `before` is the line up to the path."""
    is_program = os.path.exists(path) and os.stat(path).st_mode & 0o111
    return bool(is_program or (BEFORE_A_COMMAND.search(before[-200:]) and "/logrotate." not in source))


def run_by_others() -> Iterator[SearchHit]:
    for pid in processes.pids():
        if processes.process_status(pid).get("Uid", "").split()[:1] in ([], [str(os.getuid())]):
            continue
        paths = [processes.executable(pid)]
        if INTERPRETER.fullmatch(os.path.basename(paths[0])):
            paths += read_text(f"/proc/{pid}/cmdline").split("\0")[1:2]
        for path in paths:
            if path.startswith("/") and user_controls(path):
                yield SearchHit(
                    "trusted", path, f"is being run by another user, as process {pid}", is_run=True
                )
