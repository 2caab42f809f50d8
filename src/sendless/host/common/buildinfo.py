"""Identifies a compiled program from its bytes, without running it.

Standard library only, because the audit ships this file to hosts. It reads a few pages of a file of any size,
and raises no exception on a malformed one.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Literal

GOG_MODULES = ("github.com/openclaw/gogcli", "github.com/steipete/gogcli")

_ELF_MACHINES = {3: "i386", 40: "arm", 62: "x86_64", 183: "aarch64"}
_MACHO_CPUS = {0x01000007: "x86_64", 0x0100000C: "aarch64"}
_PE_MACHINES = {0x14C: "i386", 0x8664: "x86_64", 0xAA64: "aarch64"}

GO_MAGIC = b"\xff Go buildinf:"
_GO_HEADER = 32
_GO_INLINE = 2  # set since Go 1.18, which is older than any gog
_GO_SENTINEL = 16
_WINDOW = 64 * 1024
_MAX_MODINFO = 1024 * 1024
_MAX_HEADERS = 128
_MAX_SEGMENTS = 8


@dataclass(frozen=True)
class GoBuild:
    """The parts of a Go program's build information that identify gog."""

    module: str
    module_version: str
    dependencies: tuple[str, ...]
    settings: dict[str, str]

    @property
    def is_gog(self) -> bool:
        """Forks that keep the module path count, and so do programs that link gog in."""
        return any(module in GOG_MODULES for module in (self.module, *self.dependencies))

    @property
    def has_profile(self) -> bool:
        return "safety_profile" in self.settings.get("-tags", "").split(",")

    @property
    def version(self) -> str | None:
        """What `gog version` will print, if known. A build with -trimpath does not record its -ldflags."""
        versions = re.findall(r"/internal/cmd\.version=([\w.+-]+)", self.settings.get("-ldflags", ""))
        if versions and versions[-1] != "dev":
            return str(versions[-1])
        return None if self.module_version in ("", "(devel)") else self.module_version


@dataclass(frozen=True)
class Program:
    format: Literal["elf", "mach-o", "pe"]
    arch: str  # as `uname -m` prints it on Linux, or "unknown"
    go: GoBuild | None = None  # read from ELF files only, since no other kind runs on a host


def read_program(file: IO[bytes]) -> Program | None:
    """Describe a seekable file, or return None if it is not a compiled program."""
    head = _read(file, 0, 64).ljust(64, b"\0")
    if head.startswith(b"\x7fELF"):
        order = ">" if head[5] == 2 else "<"
        (machine,) = struct.unpack_from(order + "H", head, 18)
        found = (_go_build(file, offset) for offset in _data_offsets(file, head, order))
        return Program("elf", _ELF_MACHINES.get(machine, "unknown"), next(filter(None, found), None))
    if head[:4] in (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"):
        return Program("mach-o", _MACHO_CPUS.get(int.from_bytes(head[4:8], "little"), "unknown"))
    if head.startswith(b"MZ"):
        header = _read(file, int.from_bytes(head[60:], "little"), 6)
        if header.startswith(b"PE\0\0"):
            return Program("pe", _PE_MACHINES.get(int.from_bytes(header[4:], "little"), "unknown"))
    return None


def _read(file: IO[bytes], offset: int, size: int) -> bytes:
    if offset >= file.seek(0, 2):
        return b""
    file.seek(offset)
    return file.read(size)


def _data_offsets(file: IO[bytes], head: bytes, order: str) -> list[int]:
    """Offsets of writable data. Segments survive `strip`, and sections cover externally linked files."""
    is_64_bit = head[4] == 2
    segments_at, sections_at, segment_size, segments, section_size, sections = struct.unpack_from(
        order + ("32xQQ6xHHHH" if is_64_bit else "28xII6xHHHH"), head
    )

    def table(start: int, size: int, count: int, fields: str) -> Iterator[tuple[int, ...]]:
        entry = struct.Struct(order + fields)
        if entry.size <= size <= 256:
            data = _read(file, start, size * min(count, _MAX_HEADERS))
            yield from (entry.unpack_from(data, start) for start in range(0, len(data) - size + 1, size))

    loadable = progbits = 1
    writable_segment, writable_section = 2, 1
    offsets = []
    for kind, *rest in table(segments_at, segment_size, segments, "IIQ" if is_64_bit else "II16xI"):
        flags, offset = rest if is_64_bit else reversed(rest)
        if kind == loadable and flags & writable_segment:
            offsets.append(offset)
    del offsets[_MAX_SEGMENTS:]
    section_fields = "4xIQ8xQ" if is_64_bit else "4xII4xI"
    for kind, flags, offset in table(sections_at, section_size, sections, section_fields):
        if kind == progbits and flags & writable_section and _read(file, offset, len(GO_MAGIC)) == GO_MAGIC:
            return [offset, *offsets]
    return offsets


def _go_build(file: IO[bytes], offset: int) -> GoBuild | None:
    window = _read(file, offset, _WINDOW + _GO_HEADER)
    start = window.find(GO_MAGIC)
    if start < 0 or len(window) < start + _GO_HEADER or not window[start + 15] & _GO_INLINE:
        return None
    _, after = _string(file, offset + start + _GO_HEADER)  # the Go version
    modinfo, _ = _string(file, after)
    lines = modinfo[_GO_SENTINEL:-_GO_SENTINEL].decode("utf-8", "replace").split("\n")
    rows = [line.split("\t") for line in lines]

    def values(key: str) -> list[list[str]]:
        return [[*row[1:], "", ""] for row in rows if row[0] == key]

    module, version, *_ = next(iter(values("mod")), ["", ""])
    pairs = (row[0].partition("=") for row in values("build"))
    settings = {key: value.strip('"') for key, _, value in pairs}
    return GoBuild(module, version, tuple(row[0] for row in values("dep")), settings)


def _string(file: IO[bytes], offset: int) -> tuple[bytes, int]:
    """Returns a string with a varint length prefix, and the offset after it."""
    size = 0
    for index, byte in enumerate(_read(file, offset, 3)):
        size |= (byte & 0x7F) << (7 * index)
        if byte < 0x80 and size <= _MAX_MODINFO:
            return _read(file, offset + index + 1, size), offset + index + 1 + size
    return b"", offset
