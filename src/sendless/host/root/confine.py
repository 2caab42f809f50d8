"""Close the ways in which an agent's user could run outside its unit, or hand mail to the host's mailer.

A package upgrade replaces a mailer's files and a new `at` brings a new deny list, so apt runs this too.
"""

import os
import pwd
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from sendless.host.common import mailers
from sendless.host.root import acl

SET_ASIDE = Path("/var/lib/sendless-set-aside")

POSTFIX_QUEUES = ("/var/spool/postfix/maildrop", "/var/spool/postfix/public")

Gap = tuple[str, Callable[[], object]]


def gaps(user: str) -> Iterator[Gap]:
    """A summary of each open gap, with the function that closes it. The user need not exist yet."""
    uid = next((entry.pw_uid for entry in pwd.getpwall() if entry.pw_name == user), None)
    for ranges in (Path("/etc/subuid"), Path("/etc/subgid")):
        yield from _remove_entry(ranges, rf"({re.escape(user)}|{uid}):.*", user)
    for scheduler in ("cron", "at"):
        yield from _remove_entry(Path(f"/etc/{scheduler}.allow"), rf"\s*{re.escape(user)}\s*", user)
    # at.deny belongs to its package, and dpkg would stop to ask about one that was there first.
    for deny in (Path("/etc/cron.deny"), *Path("/etc").glob("at.deny")):
        if user not in _lines(deny):
            yield f"list {user} in {deny}", partial(_rewrite, deny, [*_lines(deny), user])
    jobs = [job for job in Path("/var/spool/cron/atjobs").glob("[!.]*") if job.lstat().st_uid == uid]
    for path in (Path("/var/spool/cron/crontabs", user), Path("/var/lib/systemd/linger", user), *jobs):
        if os.path.lexists(path):
            yield f"set aside {path}", partial(set_aside, path)
    # With polkit installed a user may turn lingering on for itself, so its service manager is masked.
    if os.path.realpath(f"/etc/systemd/system/user@{uid}.service") != os.devnull:
        yield (
            f"mask the service manager of {user}",
            partial(_run, "systemctl", "mask", "--now", f"user@{uid}"),
        )
    # What is under /usr/local came from no package. That is for a person to look at, so the audit reports it.
    packaged = (path for path in mailers.installed() if not path.startswith("/usr/local/"))
    for mailer in (*packaged, *filter(os.path.isdir, POSTFIX_QUEUES)):
        if not acl.denies(uid, mailer):
            yield f"close {mailer} to {user}", partial(_run, "setfacl", "-m", f"u:{user}:---", mailer)


def set_aside(path: Path) -> None:
    """Move what the kit did not make to a folder that only root can enter. Nothing of anyone's is deleted."""
    SET_ASIDE.mkdir(mode=0o700, exist_ok=True)
    destination = SET_ASIDE / f"{time.time_ns()}" / path.relative_to("/")
    destination.parent.mkdir(parents=True)
    shutil.move(path, destination)


def _remove_entry(path: Path, entry: str, user: str) -> Iterator[Gap]:
    kept = [line for line in _lines(path) if not re.fullmatch(entry, line)]
    if kept != _lines(path):
        yield f"take {user} out of {path}", partial(_rewrite, path, kept)


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="surrogateescape").splitlines() if path.exists() else []


def _rewrite(path: Path, lines: list[str]) -> None:
    staged = path.with_name(f".{path.name}.sendless")
    staged.write_text("".join(f"{line}\n" for line in lines), errors="surrogateescape")
    staged.chmod(0o644)
    if path.exists():
        shutil.copymode(path, staged)
        os.chown(staged, path.stat().st_uid, path.stat().st_gid)
    staged.replace(path)


def _run(*argv: str) -> None:
    subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)


def main(users: list[str]) -> int:
    for user in users:
        for _, close in gaps(user):
            close()
    return 0
