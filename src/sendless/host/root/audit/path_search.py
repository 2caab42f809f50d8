"""Examine each command on an agent's PATH."""

import contextlib
import glob
import os
import re
from collections.abc import Collection
from functools import partial

from sendless.host.root.audit import processes, system, walk
from sendless.host.root.audit.basic_facts import SearchResult
from sendless.host.root.audit.disk_search import TIMEOUT_SECONDS, DiskSearch
from sendless.host.root.audit.impersonation import UserContext

LOGIN_FILES = "/etc/environment /etc/login.defs /etc/profile /etc/profile.d/* /etc/bash.bashrc"


def collect(users: Collection[str], unit_path: str) -> dict[str, SearchResult]:
    def search_as(user: str) -> SearchResult:
        search = DiskSearch()
        visit_commands(search, unit_path, system.home_of(user))
        return search.finish()

    return {
        user: UserContext.for_login(user).run(partial(search_as, user), TIMEOUT_SECONDS, keep_root_euid=True)
        for user in users
    }


def visit_commands(search: DiskSearch, unit_path: str, home: str) -> None:
    """Each with the file that it resolves to."""
    mounts, search.result.search_path = walk.read_mounts(), _search_path(unit_path, home)
    for folder in dict.fromkeys(map(os.path.realpath, search.result.search_path)):
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            for child in listing:
                path = os.path.realpath(child.path) if child.is_symlink() else child.path
                with search.recording_errors(path):
                    search.visit_command(child.path, walk.entry_at(path, mounts))


def _search_path(unit_path: str, home: str) -> list[str]:
    """The PATH of the unit, of its processes and of a login. Start-up files are read, never run."""
    pids = processes.running_as(os.getuid())
    settings = [unit_path, *(processes.environment(pid).get("PATH", "") for pid in pids)]
    files = [path for pattern in LOGIN_FILES.split() for path in glob.glob(pattern)]
    for path in (*files, *(f"{home}/{name}" for name in (".profile", ".bash_profile", ".bashrc"))):
        with contextlib.suppress(OSError):
            settings += [line.partition("PATH=")[2] for line in system.config_lines(path) if "PATH=" in line]
    expanded = re.sub(r"\$HOME\b|\$\{HOME\}|~", lambda _: home, ":".join(settings))
    folders = [*re.findall(r"(?<![^:\"'])/[^:\"'\s;]+", expanded), f"{home}/bin", f"{home}/.local/bin"]
    return list(dict.fromkeys(walk.shorten(folder) for folder in folders))[:64]
