"""Know a program by its bytes. Nothing here runs one."""

import glob
import gzip
import hashlib
import io
import os
import stat
import struct
import zlib
from typing import BinaryIO

from sendless.host.common import mailers
from sendless.host.common.buildinfo import GOG_MODULES, read_program

ELF, GZIP, SCRIPT = b"\x7fELF", b"\x1f\x8b", b"#!"
LARGEST_MAILER = 8 << 20
LARGEST_ARCHIVE = 256 << 20
TAR_BLOCK = 512


def gog(file: BinaryIO, head: bytes) -> str | None:
    """What kind of gog this is, if it is one."""
    if head.startswith(ELF):
        program = read_program(file)
        if program and program.go and program.go.is_gog:
            return "a gog build with a safety profile" if program.go.has_profile else "a stock gog build"
    elif _archived(file, head):
        return "an archive of gog"
    return None


def _archived(file: BinaryIO, head: bytes) -> bool:
    """A release as it is downloaded: a program at the start of a .tar.gz, .tar or .gz."""
    packed = head.startswith(GZIP)
    if not packed and head[257:262] != b"ustar":
        return False
    try:
        start = zlib.decompressobj(31).decompress(head, 8 * TAR_BLOCK) if packed else head[: 8 * TAR_BLOCK]
        if not any(start.startswith(ELF, block) for block in range(0, len(start), TAR_BLOCK)):
            return False
        file.seek(0)
        stream, window = gzip.GzipFile(fileobj=file) if packed else file, b""
        while stream.tell() < LARGEST_ARCHIVE and (chunk := stream.read(1 << 20)):
            window = window[-64:] + chunk
            if any(f"\t{module}\t".encode() in window for module in GOG_MODULES):
                return True
    except (zlib.error, gzip.BadGzipFile, EOFError):
        pass
    return False


def named_mailer(path: str, head: bytes) -> bool:
    """/etc has scripts named after the mailer that they start or tidy up after."""
    runnable = head.startswith(ELF) or (
        head.startswith(SCRIPT) and not path.startswith(("/etc/", "/usr/share/"))
    )
    return runnable and mailers.is_mailer(path)


def speaks_smtp(path: str, file: BinaryIO, head: bytes, size: int) -> bool:
    """Finds a mailer under any name. curl and BusyBox are general tools."""
    if not head.startswith(ELF) or size > LARGEST_MAILER or ("/lib/" in path and ".so" in path):
        return False
    file.seek(0)
    content = file.read(LARGEST_MAILER)
    if b"RCPT TO:" not in content and b"RCPT To:" not in content:
        return False
    return b"libcurl" not in content and b"BusyBox v" not in content


def privilege(handle: int, status: os.stat_result, owner: str, group: str) -> str:
    """What a program gains when it is run, such as "setuid root"."""
    gains = []
    if status.st_mode & stat.S_ISUID:
        gains.append(f"setuid {owner}")
    if status.st_mode & stat.S_ISGID and status.st_mode & stat.S_IXGRP:
        gains.append(f"setgid {group}")
    if "security.capability" in os.listxattr(handle):
        low, high = struct.unpack_from("<4xI4xI", os.getxattr(handle, "security.capability").ljust(16, b"\0"))
        gains += [f"capability {bit}" for bit in range(64) if (high << 32 | low) >> bit & 1]
    return ", ".join(gains)


def md5(file: io.BufferedReader) -> str:
    """Only to look a file up in dpkg's records, which have nothing stronger."""
    file.seek(0)
    return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def packaged(digests: set[str]) -> dict[str, list[str]]:
    """For each digest, the paths at which installed packages ship a file that has it."""
    found: dict[str, list[str]] = {}
    for record in glob.iglob("/var/lib/dpkg/info/*.md5sums") if digests else ():
        with open(record, errors="replace") as sums:
            for line in sums:
                if line[:32] in digests:
                    found.setdefault(line[:32], []).append(f"/{line[32:].strip()}")
    return found
