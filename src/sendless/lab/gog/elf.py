"""A tiny static ELF that carries Go's build information and runs the zip appended to it.

The kit identifies gog by that information and runs it by descriptor, so a script cannot replace it.
The machine code is written out here so that the lab needs no compiler. In C it is:

    dup2(open("/proc/self/exe", O_RDONLY), 255);
    execve("/usr/bin/python3", {"/usr/bin/python3", "-IS", "/proc/self/fd/255", argv[1]...}, envp);
    exit(127);
"""

import struct

_BASE = 0x400000
_PAGE = 0x1000
_STRINGS_AT, _CODE_AT, _DATA_AT = 0x100, 0x200, 0x400
_STRINGS = (b"/proc/self/exe", b"/usr/bin/python3", b"-IS", b"/proc/self/fd/255")
_EXE, _PYTHON, _OPTIONS, _SCRIPT = range(_STRINGS_AT, _STRINGS_AT + 128, 32)

# Go brackets the module information with these, and its reader strips them.
_INFO_START = bytes.fromhex("3077af0c9274080241e1c107e6d618e6")
_INFO_END = bytes.fromhex("f932433186182072008242104116d8f2")


def _x86_64() -> bytes:
    def address(offset: int) -> str:
        return struct.pack("<I", _BASE + offset).hex()

    return bytes.fromhex(
        f"bf {address(_EXE)} 31f6"  # edi = exe, esi = O_RDONLY
        "b8 02000000 0f05"  # open
        "89c7 be ff000000"  # edi = that descriptor, esi = 255
        "b8 21000000 0f05"  # dup2
        "58 488d54c408 58"  # pop argc, rdx = envp, pop argv[0]
        f"68 {address(_SCRIPT)} 68 {address(_OPTIONS)} 68 {address(_PYTHON)}"  # push three in its place
        f"bf {address(_PYTHON)} 4889e6"  # edi = python, rsi = argv
        "b8 3b000000 0f05"  # execve
        "bf 7f000000 b8 3c000000 0f05"  # exit(127)
    )


def _aarch64() -> bytes:
    def movz(register: int, value: int) -> int:
        return 0xD2800000 | value << 5 | register

    def load_address(register: int, offset: int) -> tuple[int, int]:
        return movz(register, offset), 0xF2A00000 | (_BASE >> 16) << 5 | register

    def syscall(number: int) -> tuple[int, int]:
        return movz(8, number), 0xD4000001

    words = (
        *(0x92800C60, *load_address(1, _EXE), movz(2, 0), *syscall(56)),  # openat(AT_FDCWD, exe, O_RDONLY)
        *(movz(1, 255), *syscall(24)),  # dup3
        *(0xF94003E3, 0x910043E2, 0x8B030C42),  # x3 = argc, x2 = envp
        *(*load_address(4, _OPTIONS), *load_address(5, _SCRIPT), 0xA90017E4),  # they replace argc and argv[0]
        *load_address(0, _PYTHON),
        *(0xD10023E1, 0xF9000020),  # x1 = argv, which starts one word lower, with python
        *syscall(221),  # execve
        *(movz(0, 127), *syscall(93)),  # exit
    )
    return struct.pack(f"<{len(words)}I", *words)


_MACHINES = {"x86_64": (62, _x86_64), "aarch64": (183, _aarch64)}


def launcher(arch: str, toolchain: str, module_info: str) -> bytes:
    machine, assemble = _MACHINES[arch]
    code = assemble()
    info = b"\xff Go buildinf:\x08\x02".ljust(32, b"\0")
    info += _varint_prefixed(toolchain.encode())
    info += _varint_prefixed(_INFO_START + module_info.encode() + _INFO_END)
    info += bytes(-len(info) % 16)
    info_address = _BASE + 16 * _PAGE + _DATA_AT
    names = b"\0.text\0.go.buildinfo\0.shstrtab\0".ljust(32, b"\0")
    names_at = _DATA_AT + len(info)

    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")
    header += struct.pack("<HHIQQQ", 2, machine, 1, _BASE + _CODE_AT, 64, names_at + len(names))
    header += struct.pack("<I6H", 0, 64, 56, 3, 64, 4, 3)
    segment = struct.Struct("<II6Q").pack
    header += segment(1, 5, 0, _BASE, _BASE, _DATA_AT, _DATA_AT, _PAGE)  # code: read and run
    header += segment(1, 6, _DATA_AT, info_address, info_address, len(info), len(info), _PAGE)  # data
    header += segment(0x6474E551, 6, 0, 0, 0, 0, 0, 16)  # a stack that cannot be run
    section = struct.Struct("<II4QII2Q").pack
    sections = (
        bytes(64),
        section(1, 1, 6, _BASE + _CODE_AT, _CODE_AT, len(code), 0, 0, 16, 0),
        section(7, 1, 3, info_address, _DATA_AT, len(info), 0, 0, 16, 0),
        section(21, 3, 0, 0, names_at, len(names), 0, 0, 1, 0),
    )
    image = header.ljust(_STRINGS_AT, b"\0") + b"".join(text.ljust(32, b"\0") for text in _STRINGS)
    image = (image.ljust(_CODE_AT, b"\0") + code).ljust(_DATA_AT, b"\0")
    return image + info + names + b"".join(sections)


def _varint_prefixed(data: bytes) -> bytes:
    size, prefix = len(data), bytearray()
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size]) + data
