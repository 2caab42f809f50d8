"""The controller's cache of built folders."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from sendless.cache import cached_folder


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
