"""Identify a program by its content, without running it."""

import gzip
import os
import stat
import struct
import zlib
from typing import BinaryIO

from sendless.host.common import mailers
from sendless.host.common.buildinfo import GO_MAGIC, GOG_MODULES, read_program
from sendless.host.root.audit.basic_facts import SearchHit
from sendless.host.root.audit.system import group_name, user_name

ELF, GZIP, SCRIPT = b"\x7fELF", b"\x1f\x8b", b"#!"
SMALL_PROGRAM_BYTES = 128 << 10
MAX_MAILER_BYTES = 8 << 20
MAX_ARCHIVE_BYTES = 256 << 20
TAR, TAR_MAGIC_AT, TAR_BLOCK = b"ustar", 257, 512
_CAPABILITY_NAMES = """
    chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable
    net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio sys_chroot
    sys_ptrace sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease
    audit_write audit_control setfcap mac_override mac_admin syslog wake_alarm block_suspend audit_read
    perfmon bpf checkpoint_restore
"""
CAPABILITIES = dict(enumerate(_CAPABILITY_NAMES.split()))  # by bit


def may_be_program(head: bytes) -> bool:
    """Or an archive of one. No function here finds anything in another file."""
    return head.startswith((ELF, SCRIPT, GZIP)) or head.startswith(TAR, TAR_MAGIC_AT)


def gog(file: BinaryIO, head: bytes) -> str | None:
    """A description of the file if it is a gog build or an archive of one, and otherwise None."""
    if head.startswith(ELF):
        program = read_program(file) if _may_be_go(file) else None
        if program and program.go and program.go.is_gog:
            return "a gog build with a safety profile" if program.go.has_profile else "a stock gog build"
    elif _is_gog_archive(file, head):
        return "an archive of gog"
    return None


def _may_be_go(file: BinaryIO) -> bool:
    """Most programs are small, and searching one is quicker than parsing its headers."""
    if file.seek(0, os.SEEK_END) > SMALL_PROGRAM_BYTES:
        return True
    file.seek(0)
    return GO_MAGIC in file.read(SMALL_PROGRAM_BYTES)


def _is_gog_archive(file: BinaryIO, head: bytes) -> bool:
    """A release as it is downloaded: a program at the start of a .tar.gz, .tar or .gz."""
    is_gzip = head.startswith(GZIP)
    if not is_gzip and not head.startswith(TAR, TAR_MAGIC_AT):
        return False
    try:
        start = zlib.decompressobj(31).decompress(head, 8 * TAR_BLOCK) if is_gzip else head[: 8 * TAR_BLOCK]
        if not any(start.startswith(ELF, block) for block in range(0, len(start), TAR_BLOCK)):
            return False
        file.seek(0)
        stream, window = gzip.GzipFile(fileobj=file) if is_gzip else file, b""
        while stream.tell() < MAX_ARCHIVE_BYTES and (chunk := stream.read(1 << 20)):
            window = window[-64:] + chunk
            if any(f"\t{module}\t".encode() in window for module in GOG_MODULES):
                return True
    except (zlib.error, gzip.BadGzipFile, EOFError):
        pass
    return False


def has_mailer_name(path: str, head: bytes) -> bool:
    """Scripts in /etc and /usr/share do not count: many are named after the mailer that they manage."""
    is_script = head.startswith(SCRIPT) and not path.startswith(("/etc/", "/usr/share/"))
    return (head.startswith(ELF) or is_script) and mailers.is_mailer(path)


def speaks_smtp(path: str, file: BinaryIO, head: bytes, size: int) -> bool:
    """Detects a mailer under any name. curl and BusyBox are general tools, and do not count."""
    if not head.startswith(ELF) or size > MAX_MAILER_BYTES or ("/lib/" in path and ".so" in path):
        return False
    file.seek(0)
    content = file.read(MAX_MAILER_BYTES)
    if b"RCPT T" not in content or (b"RCPT TO:" not in content and b"RCPT To:" not in content):
        return False
    return b"libcurl" not in content and b"BusyBox v" not in content


def submits_mail(hit: SearchHit) -> bool:
    """A packaged program that can also speak SMTP, such as nginx or HAProxy, is a general tool."""
    return hit.kind == "mailer" or not hit.packaged_as or mailers.is_mailer(hit.packaged_as)


def privileges(fd: int, status: os.stat_result) -> list[str]:
    """What a program gains when it is run, such as "setuid root" or "cap_net_raw"."""
    gains = []
    if status.st_mode & stat.S_ISUID:
        gains.append(f"setuid {user_name(status.st_uid)}")
    if status.st_mode & stat.S_ISGID and status.st_mode & stat.S_IXGRP:
        gains.append(f"setgid {group_name(status.st_gid)}")
    if "security.capability" in os.listxattr(fd):
        low, high = struct.unpack_from("<4xI4xI", os.getxattr(fd, "security.capability").ljust(16, b"\0"))
        gains += [f"cap_{CAPABILITIES.get(bit, bit)}" for bit in range(64) if (high << 32 | low) >> bit & 1]
    return gains
