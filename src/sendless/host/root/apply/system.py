"""Commands and file operations that the snapshot and the steps share."""

import glob
import grp
import hashlib
import os
import pwd
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from sendless.host.common import locks
from sendless.host.common.remote_call import Problem

# Holds the id of the last command that changed this host, so that two runs at once notice each other.
LOCK_FILE = Path("/run/sendless-last-run")
LOCK_TIMEOUT = 90
COMMAND_TIMEOUT = 1200  # how long the controller waits for a command that changes the host
# Each command imports this module anew. Its last minute is for the reply.
_DEADLINE = time.monotonic() + COMMAND_TIMEOUT - 60
BUSY = "another run is changing this host. Let it finish, then run this again."
STAGED = ".sendless-staged-"
TRIAL = Path("/opt/sendless", f"{STAGED}trial")  # code and credentials that are being tried
PREFIX = "sendless-"  # of every unit, user and group that is the kit's own
DATA = f"/var/lib/{PREFIX}"  # The prefix of folders with ledgers, logs and files, which outlast their users.
UNIT_TYPES = (".service", ".socket", ".timer", ".path")
APT = ("apt-get", "--yes", "--quiet", "--no-install-recommends", "--option=DPkg::Lock::Timeout=300")
# Extended attributes that give more than a file's mode says.
ACCESS_XATTRS = frozenset({"system.posix_acl_access", "system.posix_acl_default", "security.capability"})


FAILURES = (Problem, OSError, subprocess.SubprocessError)


@contextmanager
def locked(mode: int) -> Iterator[TextIO]:
    """Wait for any command under way, which may have outlived its controller. A dead one leaves no lock."""
    with open(LOCK_FILE, "a+", opener=lambda path, flags: os.open(path, flags, 0o600)) as lock_file:
        if not locks.acquire(lock_file, LOCK_TIMEOUT, mode):
            raise Problem(BUSY)
        lock_file.seek(0)
        yield lock_file


def time_left() -> int:
    """Seconds that this command may still wait. A shorter limit would take a slow host for a broken one."""
    return max(0, round(_DEADLINE - time.monotonic()))


def describe_error(error: Exception) -> str:
    if isinstance(error, subprocess.TimeoutExpired):
        return (
            f"{error.cmd[0]} did not finish in {error.timeout:.0f} s. Check the host's load, and try again."
        )
    if not isinstance(error, subprocess.CalledProcessError):
        return str(error)
    stderr = error.stderr if isinstance(error.stderr, str) else error.stderr.decode(errors="replace")
    return f"{error.cmd[0]} failed: {' '.join(stderr.split())[-400:]}"


def run(*argv: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    return subprocess.run(argv, input=stdin, env=env, capture_output=True, check=True).stdout


def try_run(*argv: str) -> None:
    """For a command that may fail harmlessly."""
    with suppress(subprocess.CalledProcessError):
        run(*argv)


def run_as(
    name: str, argv: Sequence[str], timeout: int, *, stdin: str = "", env: Mapping[str, str] | None = None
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
        timeout=timeout,
    )


@contextmanager
def opened_folder(path: str) -> Iterator[int]:
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield folder
    finally:
        os.close(folder)


def remove_tree(path: str | Path) -> None:
    """`shutil.rmtree` overflows the stack on a tree as deep as an agent can make."""
    run("rm", "--recursive", "--force", "--", str(path))


def sha256_of(path: str | Path) -> str:
    """For a small file, `hashlib.file_digest` spends longer on its buffer than on the digest."""
    digest, descriptor = hashlib.sha256(), os.open(path, os.O_RDONLY)
    try:
        while block := os.read(descriptor, 1 << 16):
            digest.update(block)
    finally:
        os.close(descriptor)
    return digest.hexdigest()


def read_environment(path: str) -> dict[str, str]:
    """The variables in one of the kit's environment files. A missing file has none."""
    with suppress(FileNotFoundError, IsADirectoryError):
        lines = re.findall(r'^(\w+)=("?)(.*)\2$', Path(path).read_text(errors="replace"), re.MULTILINE)
        return {name: re.sub(r"\\(.)", r"\1", value) for name, _, value in lines}
    return {}


def rewrite(path: Path, text: str) -> None:
    staged = path.with_name(f"{STAGED}{path.name}")
    staged.write_text(text, errors="surrogateescape")
    if path.exists():
        _copy_access(path.stat(), staged)
    staged.replace(path)


def append_line(path: Path, line: bytes) -> None:
    """To a record that only root reads. It starts a line of its own, even if a full disk tore the last."""
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.seek(max(file.tell() - 1, 0))
        torn = file.read() not in (b"", b"\n")
        file.write(b"\n" * torn + line + b"\n")
        file.flush()
        os.fsync(file.fileno())


def restore(backup: Path, path: Path) -> None:
    if path.parent.is_dir() and not os.path.lexists(path):
        info = backup.stat()
        shutil.move(backup, path)
        _copy_access(info, path)


def _copy_access(info: os.stat_result, path: Path) -> None:
    os.chown(path, info.st_uid, info.st_gid)
    path.chmod(info.st_mode)


def installed_packages() -> list[str]:
    with suppress(FileNotFoundError):  # an unsupported system, which the controller will name
        listing = run("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n").decode()
        return [line.split()[1] for line in listing.splitlines() if line.startswith("installed ")]
    return []


def password_hashes() -> dict[str, str]:
    lines = Path("/etc/shadow").read_text().splitlines()
    return dict(line.split(":")[:2] for line in lines if ":" in line)


def delete_user(name: str) -> None:
    """What it leaves behind goes to root, or the next user to be given its id would own that."""
    with suppress(KeyError):
        user = pwd.getpwnam(name)
        _chown_data(f"{user.pw_uid}", "root")
        _chown_data(f":{user.pw_gid}", ":root")  # userdel takes a user's own group with it
        run("userdel", name)


def delete_group(name: str) -> None:
    with suppress(KeyError):
        _chown_data(f":{grp.getgrnam(name).gr_gid}", ":root")
        run("groupdel", name)


def _chown_data(old: str, new: str) -> None:
    if folders := glob.glob(f"{DATA}*"):
        run("chown", "--recursive", "--no-dereference", f"--from={old}", new, *folders)


def unit_names(pattern: str) -> list[str]:
    names = (os.path.basename(path) for path in sorted(glob.glob(pattern)))
    return [name for name in names if name.endswith(UNIT_TYPES) and "@." not in name]


def show_units(
    names: Sequence[str], properties: str, env: Mapping[str, str] | None = None
) -> dict[str, dict[str, str]]:
    if not names:
        return {}
    output = run("systemctl", "show", f"--property={properties}", "--", *names, env=env)
    blocks = output.decode().strip().split("\n\n")
    shown = (dict(line.split("=", 1) for line in block.splitlines()) for block in blocks)
    return dict(zip(names, shown, strict=True))
