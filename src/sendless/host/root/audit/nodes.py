"""Metadata and digests of the kit's files, of any other files in its folders, and of their parents."""

import base64
import errno
import glob
import hashlib
import os
import re
import stat
import struct
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from sendless.host.common.tree_digest import digest as digest_of_tree
from sendless.host.root.audit import system
from sendless.host.root.audit.facts import Node, VendoredLibraries
from sendless.host.root.audit.scope import Scope
from sendless.host.root.audit.system import group_name, sha256, user_name

MAX_FILES = 2000
KINDS: dict[str, Any] = {"-": "file", "d": "directory", "l": "link", "s": "socket"}  # as in `ls -l`
ACL_USER, ACL_GROUP = 2, 8
RECORD = re.compile(r"[^/]+\.dist-info/RECORD")
RECORD_ROW = re.compile(r"^(.+),sha256=([\w-]{43}),", re.MULTILINE | re.ASCII)


def collect(scope: Scope) -> dict[str, Node]:
    sockets = [*(lane.socket for lane in scope.lanes), *(agent.gate_socket for agent in scope.agents)]
    paths = {*scope.paths, *sockets, *glob.glob("/etc/systemd/system/sendless*")}
    paths.update(glob.glob("/var/lib/sendless*"))
    paths |= system.parents_of(paths)
    for tree in scope.trees:
        for path in _descendants(tree, skip=(scope.vendor_dir, *glob.glob(f"{scope.openclaw_dir}/*"))):
            paths.add(path)
            if len(paths) > MAX_FILES:
                raise system.CollectionError(f"{tree} holds more than {MAX_FILES} files")
    for lane in scope.lanes:
        paths.update(glob.glob(f"{lane.home}/data/sa-*"))
    # A digest of a file that holds one short secret could be used to test guesses.
    with_digest = set(scope.paths) - set(scope.secret_paths)
    return {path: _node(path, path in with_digest) for path in sorted(paths) if os.path.lexists(path)}


def openclaw_digests(scope: Scope) -> dict[str, str]:
    return {x: digest_of_tree(x) for x in scope.paths if os.path.dirname(x) == scope.openclaw_dir}


def _descendants(tree: str, skip: tuple[str, ...] = ()) -> Iterator[str]:
    for folder, folders, files in os.walk(tree):
        yield from (os.path.join(folder, name) for name in (*folders, *files))
        folders[:] = [name for name in folders if os.path.join(folder, name) not in skip]


def _node(path: str, with_digest: bool) -> Node:
    status = os.lstat(path)
    kind = KINDS.get(stat.filemode(status.st_mode)[0], "special")
    return Node(
        kind=kind,
        owner=user_name(status.st_uid),
        group=group_name(status.st_gid),
        mode=stat.S_IMODE(status.st_mode),
        changed=status.st_mtime,
        acl=_acl_entries(path),
        sha256=sha256(path) if with_digest and kind == "file" else None,
    )


def _acl_entries(path: str) -> list[str]:
    """The entries that name a user or group, as getfacl writes them."""
    entries = []
    for attribute, prefix in (("access", ""), ("default", "default:")):
        try:
            value = os.getxattr(path, f"system.posix_acl_{attribute}", follow_symlinks=False)
        except OSError as error:
            if error.errno in (errno.ENODATA, errno.EOPNOTSUPP):
                continue
            raise
        for tag, bits, qualifier in struct.iter_unpack("<HHI", value[4:]):
            if tag in (ACL_USER, ACL_GROUP):
                name = f"user:{user_name(qualifier)}" if tag == ACL_USER else f"group:{group_name(qualifier)}"
                entries.append(f"{prefix}{name}:{stat.filemode(bits)[-3:]}")
    return entries


class Member(NamedTuple):
    """A file in a wheel."""

    wheel: str
    name: str
    recorded: str | None  # its digest in the wheel's RECORD, which the wheel's own digest covers

    def inflated_digest(self) -> str:
        with (
            system.open_regular_file(self.wheel) as file,
            zipfile.ZipFile(file) as wheel,
            wheel.open(self.name) as content,
        ):
            return str(hashlib.file_digest(content, "sha256").hexdigest())  # type: ignore[call-overload]


def compare_vendored_libraries(scope: Scope) -> VendoredLibraries:
    """Compare the gate's libraries with the wheels they came from. The controller knows those digests."""
    paths = sorted(glob.glob(f"{scope.wheels_dir}/*.whl"))
    wheels = {os.path.basename(path): sha256(path) for path in paths}
    expected = {f"{scope.vendor_dir}/{member.name}": member for path in paths for member in _members(path)}
    files, differences = len(expected), []
    for path in _descendants(scope.vendor_dir):
        status, member = os.lstat(path), expected.pop(path, None)
        if status.st_uid or (status.st_mode & 0o6022 and not stat.S_ISLNK(status.st_mode)):
            differences.append(f"{path} is {stat.filemode(status.st_mode)} {user_name(status.st_uid)}")
        if stat.S_ISDIR(status.st_mode) and member is None:
            continue
        if member is None or not stat.S_ISREG(status.st_mode):
            differences.append(f"{path} is in no wheel")
        # Inflating is slow. It is needed where a RECORD has no digest, or one that a repacking left stale.
        elif (digest := sha256(path)) != member.recorded and digest != (inflated := member.inflated_digest()):
            differences.append(f"{path} has digest {digest}, and its wheel has {inflated}")
    differences += [f"{path} is missing" for path in expected if system.is_within(path, scope.vendor_dir)]
    return VendoredLibraries(wheels, files, differences[:100])


def _members(path: str) -> list[Member]:
    with system.open_regular_file(path) as file:
        if not zipfile.is_zipfile(file):
            return []
        with zipfile.ZipFile(file) as wheel:
            names = [member.filename for member in wheel.infolist() if not member.is_dir()]
            records = "\n".join(wheel.read(x).decode(errors="replace") for x in names if RECORD.fullmatch(x))
    recorded = {name: base64.urlsafe_b64decode(f"{x}=").hex() for name, x in RECORD_ROW.findall(records)}
    return [Member(path, name, recorded.get(name)) for name in names]
