import io
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sendless.host.common.buildinfo import GOG_MODULES, Program, read_program
from sendless.lab.gog import elf
from tests.artifacts.gog.files import MACOS, WINDOWS

MODULE = GOG_MODULES[0]
STAMP = f'build\t-ldflags="-s -X {MODULE}/internal/cmd.version='


def go_program(*lines):
    return elf.launcher("aarch64", "go1.26.6", "\n".join(lines) + "\n")


def read(data):
    return read_program(io.BytesIO(data))


def test_the_labs_builds_are_recognized_as_gog(gog_builds):
    for name, has_profile in (("read", True), ("stock", False)):
        with gog_builds[name].open("rb") as file:
            go = read_program(file).go
        assert (go.is_gog, go.has_profile) == (True, has_profile)
        assert go.version.startswith(f"v{gog_builds.version}")


@pytest.mark.parametrize(
    ("lines", "is_gog", "version"),
    [
        ([f"mod\t{MODULE}\t(devel)\t", STAMP + 'v0.37.0-safe -X a.b=c"'], True, "v0.37.0-safe"),
        ([f"mod\t{GOG_MODULES[1]}\tv0.34.1\th1:x", "build\t-trimpath=true"], True, "v0.34.1"),
        ([f"mod\t{MODULE}\tv0.37.0\t", STAMP + 'dev"'], True, "v0.37.0"),
        ([f"mod\t{MODULE}\t(devel)\t", "build\t-trimpath=true"], True, None),
        (["mod\texample.com/wrapper\t(devel)\t", f"dep\t{MODULE}\tv0.37.0\th1:x"], True, None),
        ([f"mod\t{MODULE}-extras\tv1.0.0\t"], False, "v1.0.0"),
        (["mod", "path", "dep", "build"], False, None),
    ],
)
def test_module_and_version_come_from_the_build_information(lines, is_gog, version):
    program = read(go_program(*lines))
    assert (program.arch, program.go.is_gog, program.go.version) == ("aarch64", is_gog, version)


def test_other_formats_and_non_programs_are_recognized():
    assert read(MACOS) == Program("mach-o", "aarch64")
    assert read(WINDOWS) == Program("pe", "x86_64")
    assert [read(data) for data in (b"", b"MZ", b"#!/bin/sh\n")] == [None] * 3
    with open(sys.executable, "rb") as file:
        assert read_program(file).go is None


def test_only_a_small_part_of_a_large_file_is_read():
    class Counting(io.BytesIO):
        total = 0

        def read(self, size):
            self.total += size
            return super().read(size)

    file = Counting(go_program(f"mod\t{MODULE}\t(devel)\t") + bytes(8 << 20))
    assert read_program(file).go.is_gog
    assert file.total < 256 * 1024


SAMPLE = go_program(f"mod\t{MODULE}\t(devel)\t")
INFO = SAMPLE.index(b"\xff Go buildinf:")


@settings(max_examples=200)
@given(
    st.dictionaries(
        st.integers(4, 260) | st.integers(INFO, INFO + 48), st.sampled_from([0, 1, 2, 0x80, 0xFF])
    ),
    st.integers(4, len(SAMPLE)) | st.none(),
)
def test_a_damaged_program_never_raises(changes, length):
    data = bytearray(SAMPLE)
    for offset, byte in changes.items():
        data[offset] = byte
    assert read(data[:length]).format == "elf"
