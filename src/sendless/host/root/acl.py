"""Read a file's POSIX ACL without starting a program."""

import os
import struct

_ATTRIBUTE, _NAMED_USER = "system.posix_acl_access", 2


def denies(uid: int | None, path: str) -> bool:
    if _ATTRIBUTE not in os.listxattr(path):
        return False
    return (_NAMED_USER, 0, uid) in struct.iter_unpack("<HHI", os.getxattr(path, _ATTRIBUTE)[4:])
