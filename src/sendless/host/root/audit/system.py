"""Careful ways to read a host on which someone hostile has an account."""

import contextlib
import grp
import hashlib
import os
import pwd
import stat
import subprocess
from collections.abc import Iterator
from io import BufferedReader

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
TEXT_LIMIT = 1 << 20


class Unchecked(Exception):
    """Something could not be looked at. The message goes into the evidence."""


def run(*argv: str) -> subprocess.CompletedProcess[str]:
    """Run one of the system's own tools."""
    return subprocess.run(
        argv,
        env={"PATH": SYSTEM_PATH, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=60,
        check=False,
    )


def output(*argv: str) -> str:
    done = run(*argv)
    if done.returncode:
        raise Unchecked(f"{argv[0]} failed: {done.stderr.strip()}")
    return done.stdout


@contextlib.contextmanager
def regular(path: str) -> Iterator[BufferedReader]:
    """Open a plain file. Opening a FIFO would hang and opening a device can act, so the kind comes first."""
    handle = os.open(path, os.O_PATH)
    try:
        if not stat.S_ISREG(os.fstat(handle).st_mode):
            raise FileNotFoundError(f"{path} is not a plain file")
        with open(f"/proc/self/fd/{handle}", "rb") as file:
            yield file
    finally:
        os.close(handle)


def text(path: str) -> str:
    """The start of a file, or nothing where there is no such plain file."""
    try:
        with regular(path) as file:
            return file.read(TEXT_LIMIT).decode(errors="replace")
    except (FileNotFoundError, NotADirectoryError, ProcessLookupError):
        return ""


def lines(path: str) -> list[str]:
    """Those of a configuration file, less blanks and comments."""
    stripped = (line.strip() for line in text(path).splitlines())
    return [line for line in stripped if line and not line.startswith(("#", "//"))]


def sha256(path: str) -> str:
    with regular(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_under(*paths: str) -> Iterator[str]:
    for path in paths:
        if os.path.isfile(path):
            yield path
        for folder, _, names in os.walk(path):
            yield from (os.path.join(folder, name) for name in sorted(names))


def within(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def account(name: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise Unchecked(f"there is no user {name}") from None


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)
