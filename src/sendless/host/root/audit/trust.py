"""Files that an agent's user can change and that someone more privileged runs or trusts.

It runs under `Persona.look`, so `os.access` answers for the agent's user.
"""

import glob
import os
import re
import stat
from collections.abc import Iterator
from functools import lru_cache

from sendless.host.root.audit import running
from sendless.host.root.audit.facts import Find
from sendless.host.root.audit.impersonation import status_of
from sendless.host.root.audit.system import files_under, lines, text, within

# Where root's schedulers, shells and loaders are told what to run.
SOURCES = """
    /etc/crontab /etc/anacrontab /etc/cron.* /var/spool/cron /etc/rc.local /etc/init.d /etc/profile
    /etc/profile.d /etc/bash.bashrc /etc/environment /etc/ld.so.* /etc/sudoers /etc/sudoers.d /etc/pam.d
    /etc/logrotate.d /etc/udev/rules.d /etc/apt/apt.conf.d /etc/update-motd.d /etc/ssh/sshd_config*
    /etc/ssh/sshrc /etc/systemd/system /run/systemd/system /run/systemd/transient /usr/lib/systemd/system
    /usr/local/lib/systemd/system /root/.*rc /root/.*profile /home/*/.bashrc /home/*/.*profile
"""
PATHS = re.compile(r"(?<![\w./~$}*])/[\w.@+/-]+")
UNIT_LINE = re.compile(r"(Exec[A-Za-z]+|Environment(File)?)\s*=")
SEARCHED = re.compile(r"PATH\b|secure_path|run-parts|includedir|/ld\.so\.")
INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|perl|ruby|node|php[\d.]*")


@lru_cache(maxsize=1024)
def _writable(path: str) -> bool:
    return os.lstat(path).st_uid == os.getuid() or os.access(path, os.W_OK)


def controlled(path: str) -> bool:
    """Whether the user can decide what `path` leads to. It stops before any link of the user's own."""
    here, parts = "/", path.split("/")
    for _ in range(200):
        if not parts:
            status = os.lstat(here)
            plain = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
            return plain and _writable(here) and not status.st_mode & stat.S_ISVTX
        there = os.path.normpath(os.path.join(here, parts.pop(0)))
        if within(there, "/proc", "/sys"):
            return False
        try:
            if _writable(here):
                folder = os.lstat(here)
                if not stat.S_ISDIR(folder.st_mode):
                    return False
                # In a folder such as /tmp, only the owner of an entry can replace it.
                shared = folder.st_mode & stat.S_ISVTX and folder.st_uid != os.getuid()
                if not shared or os.lstat(there).st_uid == os.getuid():
                    return True
            if stat.S_ISLNK(os.lstat(there).st_mode):
                target = os.readlink(there)
                here, parts = "/" if target.startswith("/") else here, [*target.split("/"), *parts]
            else:
                here = there
        except OSError:
            return False
    return False


def named_by_others(user: str, home: str) -> Iterator[Find]:
    patterns = (path for pattern in SOURCES.split() for path in glob.glob(pattern))
    pending = [path for path in files_under(*patterns) if not within(path, home)]
    seen = set(pending)
    for source in pending:
        instructions = lines(source)
        if "/systemd/" in source:
            if f"User={user}" in instructions or "/sendless-openclaw@" in source:
                continue
            instructions = [line for line in instructions if UNIT_LINE.match(line)]
        elif source.endswith(("/ld.so.cache", f"/crontabs/{user}")):
            continue
        for line in instructions:
            for path in PATHS.findall(line):
                if controlled(path):
                    # A folder that is only named is most likely being backed up.
                    if SEARCHED.search(f"{source} {line}") or not os.path.isdir(path):
                        yield Find("trusted", path, f"is named in {source}")
                elif path not in seen and within(path, "/usr/local", "/opt", "/root", "/srv"):
                    seen.add(path)
                    if not within(path, "/opt/sendless") and text(path).startswith("#!"):
                        pending.append(path)


def run_by_others() -> Iterator[Find]:
    for pid in running.pids():
        if status_of(pid).get("Uid", "").split()[:1] in ([], [str(os.getuid())]):
            continue
        paths = [running.program(pid)]
        if INTERPRETER.fullmatch(os.path.basename(paths[0])):
            paths += text(f"/proc/{pid}/cmdline").split("\0")[1:2]
        for path in paths:
            if path.startswith("/") and controlled(path):
                yield Find("trusted", path, f"is being run by another user, as process {pid}")
