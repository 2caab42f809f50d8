"""The controller's cache of built folders."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from sendless.cache import cached_folder, once


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_concurrent_callers_share_one_build():
    builds, barrier = [], Barrier(4)

    def get(_):
        barrier.wait()
        return cached_folder("lab", "image", "recipe", builds.append)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(get, range(4)))) == 1
    assert len(builds) == 1


def test_a_changed_recipe_gets_a_new_folder():
    first = cached_folder("lab", "image", 1, lambda folder: (folder / "one").touch())
    second = cached_folder("lab", "image", 2, lambda folder: (folder / "two").touch())
    assert [path.name for folder in (first, second) for path in folder.iterdir()] == ["one", "two"]


def test_a_failed_builds_files_are_discarded():
    def fail(folder):
        (folder / "half").touch()
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        cached_folder("lab", "image", 1, fail)
    folder = cached_folder("lab", "image", 1, lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_threads_that_ask_at_once_share_one_call():
    calls, asking = [], Barrier(4)

    @once
    def load(name):
        calls.append(name)
        return [hashlib.sha256(bytes(1 << 24))]  # which lets the other threads run

    def ask(_):
        asking.wait()
        return load("wheels")

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(ask, range(4))
    assert (calls, all(each is first for each in others)) == (["wheels"], True)
