"""The kit's own files, whatever else lies among them, and the folders above them."""

import errno
import glob
import hashlib
import os
import stat
import struct
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from sendless.host.common.tree_digest import digest as digest_of_tree
from sendless.host.root.audit.brief import Brief
from sendless.host.root.audit.facts import Node, Vendor
from sendless.host.root.audit.system import Unchecked, group_name, regular, sha256, user_name, within

MOST = 2000
KINDS: dict[int, Any] = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "directory",
    stat.S_IFLNK: "link",
    stat.S_IFSOCK: "socket",
}
ACL_USER, ACL_GROUP = 2, 8


def collect(brief: Brief) -> dict[str, Node]:
    sockets = [*(lane.socket for lane in brief.lanes), *(agent.gate_socket for agent in brief.agents)]
    paths = {*brief.paths, *sockets, *glob.glob("/etc/systemd/system/sendless*")}
    paths.update(str(parent) for path in list(paths) for parent in PurePosixPath(path).parents)
    for tree in brief.trees:
        for path in entries(tree, skip=(brief.vendor, *glob.glob(f"{brief.openclaw}/*"))):
            paths.add(path)
            if len(paths) > MOST:
                raise Unchecked(f"{tree} holds more than {MOST} files")
    for lane in brief.lanes:
        paths.update(glob.glob(f"{lane.home}/data/sa-*"))
    # A digest of a file that holds one short secret could be used to test guesses.
    digested = set(brief.paths) - set(brief.secret_paths)
    return {path: node(path, path in digested) for path in sorted(paths) if os.path.lexists(path)}


def openclaw(brief: Brief) -> dict[str, str]:
    return {path: digest_of_tree(path) for path in brief.paths if os.path.dirname(path) == brief.openclaw}


def entries(tree: str, skip: tuple[str, ...] = ()) -> Iterator[str]:
    for folder, folders, files in os.walk(tree):
        yield from (os.path.join(folder, name) for name in (*folders, *files))
        folders[:] = [name for name in folders if os.path.join(folder, name) not in skip]


def node(path: str, digested: bool) -> Node:
    status = os.lstat(path)
    kind = KINDS.get(stat.S_IFMT(status.st_mode), "special")
    return Node(
        kind=kind,
        owner=user_name(status.st_uid),
        group=group_name(status.st_gid),
        mode=stat.S_IMODE(status.st_mode),
        changed=status.st_mtime,
        acl=acl(path),
        sha256=sha256(path) if digested and kind == "file" else None,
    )


def acl(path: str) -> list[str]:
    """The entries that name a user or group, as getfacl writes them."""
    found = []
    for attribute, prefix in (("access", ""), ("default", "default:")):
        try:
            value = os.getxattr(path, f"system.posix_acl_{attribute}", follow_symlinks=False)
        except OSError as error:
            if error.errno in (errno.ENODATA, errno.EOPNOTSUPP):
                continue
            raise
        for tag, bits, who in struct.iter_unpack("<HHI", value[4:]):
            if tag in (ACL_USER, ACL_GROUP):
                name = f"user:{user_name(who)}" if tag == ACL_USER else f"group:{group_name(who)}"
                found.append(f"{prefix}{name}:{stat.filemode(bits)[-3:]}")
    return found


def vendor(brief: Brief) -> Vendor:
    """Compare the gate's libraries with the wheels they came from. The controller knows those digests."""
    wheels, expected = {}, {}
    for path in sorted(glob.glob(f"{brief.wheels}/*.whl")):
        wheels[os.path.basename(path)] = sha256(path)
        with regular(path) as file:
            if not zipfile.is_zipfile(file):
                continue
            with zipfile.ZipFile(file) as wheel:
                for member in wheel.infolist():
                    if not member.is_dir():
                        with wheel.open(member) as content:
                            digest = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
                        expected[f"{brief.vendor}/{member.filename}"] = digest
    files, differences = len(expected), []
    for path in entries(brief.vendor):
        status, wanted = os.lstat(path), expected.pop(path, None)
        if status.st_uid or (status.st_mode & 0o6022 and not stat.S_ISLNK(status.st_mode)):
            differences.append(f"{path} is {stat.filemode(status.st_mode)} {user_name(status.st_uid)}")
        if stat.S_ISDIR(status.st_mode) and wanted is None:
            continue
        if wanted is None or not stat.S_ISREG(status.st_mode):
            differences.append(f"{path} is in no wheel")
        elif (found := sha256(path)) != wanted:
            differences.append(f"{path} has digest {found}, and its wheel has {wanted}")
    differences += [f"{path} is missing" for path in expected if within(path, brief.vendor)]
    return Vendor(wheels, files, differences[:100])
