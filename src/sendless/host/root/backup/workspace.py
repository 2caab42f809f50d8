"""An agent's OpenClaw workspaces, which hold its memory, as a tar file of folders and regular files.

The agent controls its home, so only a process of the agent's user reads or writes there. That process never
has the keys: root looks for them in what it has packed.
"""

import json
import os
import shutil
import stat
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO

from sendless.host.common import host_key
from sendless.host.common.remote_call import Problem
from sendless.host.root.apply import system
from sendless.host.root.apply.step import UploadStep
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.system import CollectionError, lookup_user

SCRATCH = "/var/tmp"
STATE = ".openclaw"  # Outside its workspaces it holds credentials, in the same databases as the sessions.
SET_ASIDE = "sendless-set-aside"  # in the home
MAX_FILE_BYTES, MAX_BYTES, MAX_ENTRIES = 64 * 2**20, 2**30, 50_000
TIMEOUT_SECONDS = 300
MAX_NAME_BYTES = 1000  # so that the same path is valid in any other home
MAX_NAMED = 100

LeftOut = list[tuple[str, str]]  # names and reasons


@dataclass(frozen=True)
class Home:
    user: str
    config: str  # OpenClaw's
    environment_files: list[str]
    egress_keys: str | None


@contextmanager
def packed(home: Home) -> Iterator[tuple[IO[bytes], list[str]]]:
    """The archive, and a line for each thing that was left out."""
    with TemporaryFile(dir=SCRATCH) as whole, TemporaryFile(dir=SCRATCH) as clean:
        pack = partial(_pack, Path(lookup_user(home.user).pw_dir), _configured(home.config), whole)
        try:
            left_out = UserContext.for_login(home.user).run(pack, TIMEOUT_SECONDS)
            left_out = [*_copy_without(keys := _keys(home), whole, clean), *left_out]
        except CollectionError as error:
            raise Problem(_redact(str(error), _keys(home))) from None
        except tarfile.TarError:  # A restore would refuse it, and the stores with it.
            raise Problem("its folders changed while they were read. Run this again.") from None
        lines = [f"left out {_redact(name, keys)!a:.200}, {why}." for name, why in left_out[:MAX_NAMED]]
        yield clean, lines + [f"left out {len(left_out) - MAX_NAMED} more."] * (len(left_out) > MAX_NAMED)


def members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Raises tarfile.TarError at anything that a backup would not have packed."""
    folders: set[str] = set()
    names: set[str] = set()
    size = 0
    for member in archive:
        path, size = PurePosixPath(member.name), size + member.size
        is_plain = member.isdir() or (member.type == tarfile.REGTYPE and str(path.parent) in folders)
        is_inside = str(path) == member.name and not path.is_absolute() and ".." not in path.parts
        if not (is_plain and is_inside) or member.name in (".", STATE) or member.name in names:
            raise tarfile.TarError(f"its member {member.name!a:.200} does not belong in a workspace")
        names.add(member.name)
        folders.update([member.name] * member.isdir())
        if size > MAX_BYTES or len(names) > MAX_ENTRIES:
            raise tarfile.TarError("it is larger than a workspace may be")
        yield member


class PutWorkspace(UploadStep):
    user: str

    def receive(self, content: Iterator[bytes]) -> list[str]:
        with TemporaryFile(dir=SCRATCH) as file:
            file.writelines(content)
            file.seek(0)
            home = lookup_user(self.user).pw_dir
            notes = UserContext.for_login(self.user).run(partial(_unpack, Path(home), file), TIMEOUT_SECONDS)
        system.run("sync", "--file-system", home)
        return notes


def _configured(config: str) -> list[str]:
    """The workspaces that OpenClaw's config names, which is root's file."""
    found: list[object] = []
    with suppress(FileNotFoundError):
        json.loads(Path(config).read_bytes(), object_hook=lambda table: found.append(table.get("workspace")))
    return [path for path in found if isinstance(path, str)]


def _keys(home: Home) -> list[str]:
    keys = [value for path in home.environment_files for value in system.read_environment(path).values()]
    if home.egress_keys and os.path.exists(home.egress_keys):
        if (held := host_key.decrypt(home.egress_keys)) is None:
            raise Problem("its keys cannot be decrypted, and so not looked for. Run `sendless apply`.")
        keys += json.loads(held).values()
    return list(filter(None, keys))


def _redact(text: str, keys: list[str]) -> str:
    for key in keys:
        text = text.replace(key, "[key]")
    return text


def _pack(home: Path, configured: list[str], file: IO[bytes]) -> LeftOut:
    os.closerange(0, 3)  # or a process that is stuck in the home would keep the SSH session open
    left_out: LeftOut = []
    roots = {home / STATE / "workspace", *(home / STATE).glob("workspace-*")}
    for path in (Path(os.path.normpath(home / each.removeprefix("~/"))) for each in configured):
        if path.is_relative_to(home) and path not in (home, home / STATE):
            roots.add(path)
        else:
            left_out.append((str(path), "which is not a folder of its own in the agent's home"))
    roots = {root for root in roots if roots.isdisjoint(root.parents) and not root.is_file()}
    os.chdir(home)
    found = _list([str(root.relative_to(home)) for root in roots if os.path.lexists(root)], left_out)
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, info in found:
            member, data = tarfile.TarInfo(name), b""
            member.mode, member.mtime = info.st_mode & 0o777, int(info.st_mtime)
            try:
                if stat.S_ISDIR(info.st_mode):
                    member.type = tarfile.DIRTYPE
                else:
                    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as source:
                        data = source.read(MAX_FILE_BYTES) or b""
            except OSError as error:
                left_out.append((name, f"which cannot be read ({error.strerror})"))
                continue
            member.size = len(data)
            archive.addfile(member, BytesIO(data))
            _require_within_limits(archive.offset, 0)  # The files may have grown since they were listed.
    file.flush()
    return left_out


def _list(pending: list[str], left_out: LeftOut) -> list[tuple[str, os.stat_result]]:
    """Each folder comes before what is in it."""
    found, size, count = [], 0, 0
    while pending:
        name = pending.pop()
        try:
            info = os.lstat(name)
            if len(os.fsencode(name)) > MAX_NAME_BYTES:
                left_out.append((name, f"whose name is longer than {MAX_NAME_BYTES:,} bytes"))
            elif stat.S_ISDIR(info.st_mode):
                with os.scandir(name) as entries:
                    for entry in entries:
                        pending.append(entry.path)
                        _require_within_limits(size, count := count + 1)
                found.append((name, info))
            elif not stat.S_ISREG(info.st_mode):
                left_out.append((name, "which is a link or a special file"))
            elif info.st_size > MAX_FILE_BYTES:
                left_out.append((name, f"which is larger than {MAX_FILE_BYTES >> 20} MiB"))
            else:
                found.append((name, info))
                _require_within_limits(size := size + info.st_size, len(found))
        except OSError as error:
            left_out.append((name, f"which cannot be read ({error.strerror})"))
    _require_within_limits(size, len(found))
    return found


def _require_within_limits(size: int, count: int) -> None:
    if size > MAX_BYTES or count > MAX_ENTRIES:
        limits = f"{MAX_BYTES >> 30} GiB or {MAX_ENTRIES:,} files and folders"
        raise CollectionError(f"it has more than {limits}. Move some out, and run this again")


def _copy_without(keys: list[str], source: IO[bytes], target: IO[bytes]) -> LeftOut:
    left_out: LeftOut = []
    source.seek(0)
    with tarfile.open(fileobj=source, mode="r:") as old, tarfile.open(fileobj=target, mode="w") as new:
        for member in members(old):
            data = content.read() if (content := old.extractfile(member)) else b""
            if any(key in member.name or key.encode() in data for key in keys):
                left_out.append((member.name, "which holds one of the agent's keys"))
            else:
                new.addfile(member, BytesIO(data))
    return left_out


def _unpack(home: Path, file: IO[bytes]) -> list[str]:
    """Each workspace is unpacked beside its place, and then renamed. Returns notes."""
    os.umask(0o077)
    staged, aside = home / f"{system.STAGED}workspace", home / SET_ASIDE / str(time.time_ns())
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir()
    roots: list[PurePosixPath] = []
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for member in members(archive):
            path = staged / member.name
            if content := archive.extractfile(member):
                with path.open("xb") as new:
                    shutil.copyfileobj(content, new)
                os.utime(path, (member.mtime, member.mtime))
            else:
                path.mkdir(parents=True)
            path.chmod(member.mode & 0o777 | (0o700 if member.isdir() else 0o400))
            if not any(map(PurePosixPath(member.name).is_relative_to, roots[-1:])):
                roots.append(PurePosixPath(member.name))
    for root in roots:
        if os.path.lexists(home / root):
            (aside / root).parent.mkdir(parents=True, exist_ok=True)
            (home / root).rename(aside / root)
        (home / root).parent.mkdir(parents=True, exist_ok=True)
        (staged / root).rename(home / root)
    shutil.rmtree(staged)
    return [f"The workspace that was there is in {aside}."] if aside.exists() else []
