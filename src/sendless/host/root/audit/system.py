"""Read files and run tools safely on a host where an attacker has an account."""

import contextlib
import errno
import grp
import hashlib
import os
import pwd
import stat
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from io import BufferedReader

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
MAX_TEXT_BYTES = 1 << 20


class CollectionError(Exception):
    """Something could not be examined. The message goes into the evidence."""


def safe_message(error: Exception) -> str:
    """Other errors can quote the data that caused them, and that may be a secret."""
    return str(error) if isinstance(error, CollectionError | OSError) else type(error).__name__


def collect_sections(
    sections: Mapping[str, Callable[[], object]], facts: object, errors: dict[str, str]
) -> None:
    """Set each field of `facts` in turn. One that cannot be collected gets an entry in `errors` instead."""
    for name, collect in sections.items():
        try:
            setattr(facts, name, collect())
        except Exception as error:
            errors[name] = safe_message(error)


def errno_name(error: OSError) -> str:
    return errno.errorcode.get(error.errno or 0, "no answer")


def is_installed(tool: str) -> bool:
    paths = (f"{folder}/{tool}" for folder in SYSTEM_PATH.split(":"))
    return any(os.path.isfile(path) and os.access(path, os.X_OK) for path in paths)


def run(*argv: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv,
        env={"PATH": SYSTEM_PATH, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=60,
    )


def check_output(*argv: str) -> str:
    if (result := run(*argv)).returncode:
        raise CollectionError(f"{argv[0]} failed: {result.stderr.strip()}")
    return result.stdout


@contextlib.contextmanager
def open_regular_file(path: str) -> Iterator[BufferedReader]:
    """The type is checked first, because opening a FIFO hangs and opening a device can have side effects."""
    fd = os.open(path, os.O_PATH)
    try:
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            raise FileNotFoundError(f"{path} is not a plain file")
        with open(f"/proc/self/fd/{fd}", "rb") as file:
            yield file
    finally:
        os.close(fd)


def read_text(path: str) -> str:
    """The start of a file, or "" if there is no regular file at `path`."""
    try:
        with open_regular_file(path) as file:
            return file.read(MAX_TEXT_BYTES).decode(errors="replace")
    except (FileNotFoundError, NotADirectoryError, ProcessLookupError):
        return ""


def config_lines(path: str) -> list[str]:
    """A file's lines, without blank lines and comments."""
    stripped = (line.strip() for line in read_text(path).splitlines())
    return [line for line in stripped if line and not line.startswith(("#", "//"))]


def sha256(path: str) -> str:
    with open_regular_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_under(*paths: str) -> Iterator[str]:
    for path in paths:
        if os.path.isfile(path):
            yield path
        for folder, _, names in os.walk(path):
            yield from (os.path.join(folder, name) for name in sorted(names))


def is_within(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def parents_of(paths: Iterable[str]) -> set[str]:
    parents = set()
    for path in map(os.path.normpath, paths):
        while (parent := os.path.dirname(path)) != path:
            parents.add(path := parent)
    return parents


def lookup_user(name: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise CollectionError(f"there is no user {name}") from None


def home_of(user: str) -> str:
    return os.path.realpath(lookup_user(user).pw_dir)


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
