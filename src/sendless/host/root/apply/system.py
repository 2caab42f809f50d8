"""What the snapshot and the steps both need of the host."""

import fcntl
import glob
import grp
import hashlib
import os
import pwd
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

# Names the last run that changed this host, which is how two runs at once notice each other.
LAST_RUN = Path("/run/sendless-last-run")
LOCK_SECONDS = 90
BUSY = "another run is changing this host. Let it finish, then run this again."
STAGED = ".sendless-staged-"
PREFIX = "sendless-"  # of every unit, user and group that is the kit's own
DATA = f"/var/lib/{PREFIX}"  # Folders that start so hold ledgers, logs and files, which outlast their users.
UNIT_TYPES = (".service", ".socket", ".timer", ".path")
APT = ("apt-get", "--yes", "--quiet", "--no-install-recommends", "--option=DPkg::Lock::Timeout=300")
# Extended attributes that give more than a file's mode says.
GRANTS = frozenset({"system.posix_acl_access", "system.posix_acl_default", "security.capability"})


class Problem(Exception):
    """Why a step failed and what to do about it, for a person. Never holds a secret."""


FAILURES = (Problem, OSError, subprocess.SubprocessError)


def prepare() -> None:
    """Make the login's environment and umask irrelevant."""
    login = os.environ.get("SUDO_USER", "root")
    os.environ.clear()
    os.environ.update(
        PATH="/usr/sbin:/usr/bin:/sbin:/bin",
        LC_ALL="C.UTF-8",
        DEBIAN_FRONTEND="noninteractive",
        SUDO_USER=login,
    )
    os.umask(0o022)
    os.chdir("/")


@contextmanager
def locked(kind: int) -> Iterator[TextIO]:
    """Wait for any command under way, which may have outlived its controller. A dead one leaves no lock."""
    give_up = time.monotonic() + LOCK_SECONDS
    with open(LAST_RUN, "a+", opener=lambda path, flags: os.open(path, flags, 0o600)) as last_run:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(last_run, kind | fcntl.LOCK_NB)
                break
            if time.monotonic() > give_up:
                raise Problem(BUSY)
            time.sleep(0.1)
        last_run.seek(0)
        yield last_run


def explain(error: Exception) -> str:
    if not isinstance(error, subprocess.CalledProcessError):
        return str(error)
    said = error.stderr if isinstance(error.stderr, str) else error.stderr.decode(errors="replace")
    return f"{error.cmd[0]} failed: {' '.join(said.split())[-400:]}"


def run(*argv: str, stdin: bytes = b"") -> bytes:
    return subprocess.run(argv, input=stdin, capture_output=True, check=True).stdout


def run_as(
    name: str, argv: Sequence[str], seconds: int, *, stdin: str = "", env: Mapping[str, str] | None = None
) -> "subprocess.CompletedProcess[str]":
    """With that user's own groups, and none of root's."""
    user = pwd.getpwnam(name)
    return subprocess.run(
        argv,
        user=user.pw_uid,
        group=user.pw_gid,
        extra_groups=os.getgrouplist(name, user.pw_gid),
        env=env,
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=seconds,
    )


def digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def decrypted(path: str | Path) -> bytes:
    return run("systemd-creds", "decrypt", "--name=", str(path), "-")


def rewrite(path: Path, text: str) -> None:
    staged = path.with_name(f"{STAGED}{path.name}")
    staged.write_text(text, errors="surrogateescape")
    if path.exists():
        _copy_access(path.stat(), staged)
    staged.replace(path)


def put_back(kept: Path, path: Path) -> None:
    if path.parent.is_dir() and not os.path.lexists(path):
        info = kept.stat()
        shutil.move(kept, path)
        _copy_access(info, path)


def _copy_access(info: os.stat_result, path: Path) -> None:
    os.chown(path, info.st_uid, info.st_gid)
    path.chmod(info.st_mode)


def packages() -> list[str]:
    with suppress(FileNotFoundError):  # an unsupported system, which the controller will name
        listing = run("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n").decode()
        return [line.split()[1] for line in listing.splitlines() if line.startswith("installed ")]
    return []


def passwords() -> dict[str, str]:
    lines = Path("/etc/shadow").read_text().splitlines()
    return dict(line.split(":")[:2] for line in lines if ":" in line)


def delete_user(name: str) -> None:
    """What it leaves behind goes to root, or the next user to be given its id would own that."""
    with suppress(KeyError):
        user = pwd.getpwnam(name)
        _hand_over(f"{user.pw_uid}", "root")
        _hand_over(f":{user.pw_gid}", ":root")  # userdel takes a user's own group with it
        run("userdel", name)


def delete_group(name: str) -> None:
    with suppress(KeyError):
        _hand_over(f":{grp.getgrnam(name).gr_gid}", ":root")
        run("groupdel", name)


def _hand_over(old: str, new: str) -> None:
    if folders := glob.glob(f"{DATA}*"):
        run("chown", "--recursive", "--no-dereference", f"--from={old}", new, *folders)


def unit_names(pattern: str) -> list[str]:
    names = (os.path.basename(path) for path in sorted(glob.glob(pattern)))
    return [name for name in names if name.endswith(UNIT_TYPES) and "@." not in name]


def show_units(names: list[str], properties: str) -> dict[str, dict[str, str]]:
    if not names:
        return {}
    blocks = run("systemctl", "show", f"--property={properties}", "--", *names).decode().strip().split("\n\n")
    shown = (dict(line.split("=", 1) for line in block.splitlines()) for block in blocks)
    return dict(zip(names, shown, strict=True))
