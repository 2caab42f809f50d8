"""The search of the disks, shared among processes. A folder of the test's stands for the disks."""

import errno
import os
import pwd
import signal
from types import SimpleNamespace

import pytest

from sendless.host.common.buildinfo import GOG_MODULES
from sendless.host.root.audit import path_search, programs, reach, walk
from sendless.host.root.audit.disk_search import MAX_HITS, DiskSearch
from sendless.host.root.audit.impersonation import UserContext
from sendless.host.root.audit.system import CollectionError
from sendless.lab.gog import elf
from tests.audit.tampers import TOKEN

USER = pwd.getpwuid(os.getuid()).pw_name
AGENT = SimpleNamespace(user=USER, egress=None, owned_paths=[], gateway_unit=None)
SCOPE = SimpleNamespace(depth="full", page=None, agents=[AGENT], agent_search_path="")


@pytest.fixture
def search(tmp_path, monkeypatch):
    entry_at = walk.entry_at
    monkeypatch.setattr(
        walk, "entry_at", lambda x, mounts: entry_at(str(tmp_path) if x == "/" else x, mounts)
    )
    monkeypatch.setattr(path_search, "_search_path", lambda *_: [f"{tmp_path}/bin"])
    monkeypatch.setattr(reach._AgentSearch, "visit_the_rest", lambda _: None)
    monkeypatch.setattr(UserContext, "_switch_user", lambda *_: None)

    def on(cores):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
        return reach.collect(SCOPE)[USER]

    return on


def write(path, content, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(mode)
    return str(path)


def plant_tokens(folder, count):
    return sorted(write(folder / f"{x % 3}/{x % 7}/{x}\udcff", TOKEN.encode()) for x in range(count))


@pytest.mark.parametrize("cores", [1, 2, 3, 64])
def test_each_file_is_examined_once_on_any_number_of_cores(search, tmp_path, cores):
    paths, result = plant_tokens(tmp_path, 100), search(cores)
    assert [hit.path for hit in result.finds] == paths
    assert (result.files, result.left_out, result.unsearched) == (len(list(tmp_path.rglob("*"))), {}, [])


@pytest.mark.parametrize("count", [MAX_HITS + 1, 3 * MAX_HITS])
def test_hits_past_the_limit_are_counted_whichever_process_left_them_out(search, tmp_path, count):
    plant_tokens(tmp_path, count)
    result = search(2)
    assert (len(result.finds), result.left_out) == (MAX_HITS, {"google": count - MAX_HITS})


def test_a_writable_folder_is_one_hit_whichever_process_has_its_contents(search, tmp_path, monkeypatch):
    monkeypatch.setattr(DiskSearch, "is_system_file", lambda *_: True)
    monkeypatch.setattr(reach.system, "home_of", lambda _: "/nowhere")
    plant_tokens(tmp_path, 50)
    writable = [hit.path for hit in search(4).finds if hit.kind == "writable"]
    assert writable == [f"{tmp_path}/{name}" for name in "012"]


def test_a_gap_that_every_process_meets_is_reported_once(search, tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "MAX_DEPTH", 2)
    write(tmp_path / "a/b/c", b"")
    assert search(4).unsearched == [f"{tmp_path}/a/b is more than 2 folders deep"]


@pytest.mark.parametrize("victim", [0, 1, 2])
def test_the_search_fails_if_any_of_its_processes_dies(search, monkeypatch, victim):
    def visit_disks(_, share):
        if share.number == victim:
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(reach._AgentSearch, "visit_disks", visit_disks)
    with pytest.raises(CollectionError, match=f"a check as {USER} was killed"):
        search(3)


@pytest.mark.parametrize("padding", [0, programs.SMALL_PROGRAM_BYTES])
def test_a_gog_of_any_size_is_found_and_the_hit_from_the_path_is_kept(search, tmp_path, padding):
    build = elf.launcher("x86_64", "go1.26.6", f"mod\t{GOG_MODULES[0]}\t(devel)\t\n") + bytes(padding)
    paths = [write(tmp_path / name, build) for name in ("bin/weather", "logo.png")]
    assert [(hit.path, hit.on_path) for hit in search(2).finds] == [(paths[0], True), (paths[1], False)]


def test_anything_executable_that_is_named_gog_is_a_hit(search, tmp_path):
    path = write(tmp_path / "a/gog", b"exec elsewhere", 0o755)
    write(tmp_path / "b/gog", b"notes")
    assert [(hit.kind, hit.path) for hit in search(2).finds] == [("gog", path)]


@pytest.mark.parametrize("mode", [0o644, 0o600])
@pytest.mark.parametrize("permitted", [True, False])
def test_the_kernel_and_not_the_mode_decides_whether_a_file_counts(
    search, tmp_path, monkeypatch, mode, permitted
):
    def open_entry(entry, flags=0, real=walk.Entry.open):
        if entry.name == "broken":
            raise OSError(errno.EIO, "I/O error")
        return real(entry, flags)

    monkeypatch.setattr(walk.Entry, "permits", lambda *_: permitted)  # as an ACL would
    monkeypatch.setattr(walk.Entry, "open", open_entry)
    for name in ("token", "broken"):
        write(tmp_path / name, TOKEN.encode(), mode)
    result = search(2)
    assert (len(result.finds), len(result.unsearched)) == (permitted, permitted)
