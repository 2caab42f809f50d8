"""Keeps workers apart. One may compute, load a library and answer its caller, and makes no other system call.

The unit's own filter must let the server fork and kill. Workers share the server's user, so under that filter
alone one could stop it or another worker, or lower their limits.
"""

import ctypes
import errno
import fcntl
import os

from sendless.host.common import wire

_ALLOWED = """
    read readv pread64 write writev lseek close recvfrom recvmsg sendto sendmsg memfd_create
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64 getcwd
    brk mmap mprotect mremap munmap madvise futex sched_yield sched_getaffinity getrandom uname sysinfo
    getpid getppid gettid getuid geteuid getgid getegid getrusage times
    time gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group
"""
_WRITING = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
_INT = 2**32 - 1
# A call, and an argument's position, mask and value.
_ALLOWED_IF = (
    ("open", 1, _WRITING, 0),
    ("openat", 2, _WRITING, 0),
    ("prlimit64", 0, _INT, 0),  # its own limits, which it can only lower
    # Not F_SETOWN, which has the kernel signal another process, nor the locks, which other workers would see.
    *(("fcntl", 1, _INT, command) for command in (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL)),
)

_ALLOW, _REFUSE, _MASKED_EQUAL = 0x7FFF0000, 0x00050000 | errno.EPERM, 7  # from seccomp.h
_PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 4, 22, 38, 2
_INSTRUCTION_BYTES = 8
_LIBC = ctypes.CDLL(None)


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("position", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def build_filter() -> bytes:
    """The filter for this machine, as BPF. apt and systemd depend on libseccomp, so every host has it."""
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_REFUSE))

    def allow(name: str, *comparisons: _Comparison) -> None:
        # A negative number is a call that this architecture lacks.
        if (number := library.seccomp_syscall_resolve_name(name.encode())) >= 0:
            array = (_Comparison * len(comparisons))(*comparisons)
            _check(library.seccomp_rule_add_array(context, _ALLOW, number, len(array), array))

    for name in _ALLOWED.split():
        allow(name)
    for name, position, mask, value in _ALLOWED_IF:
        allow(name, _Comparison(position, _MASKED_EQUAL, mask, value))
    with wire.memory_file() as file:
        _check(library.seccomp_export_bpf(context, file.fileno()))
        return os.pread(file.fileno(), 2**16, 0)


def install_filter(program: bytes) -> None:
    """For the rest of this process's life."""
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    described = _Program(len(program) // _INSTRUCTION_BYTES, program)
    _prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(described))


def forbid_inspection() -> None:
    """No other process of this user may read the memory or open files of this one, or of its children."""
    _prctl(_PR_SET_DUMPABLE, 0)


def _prctl(option: int, first: int, second: int = 0) -> None:
    _check(_LIBC.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))


def _check(result: int) -> None:
    if result != 0:
        raise OSError("The kernel or libseccomp would not confine this process.")
