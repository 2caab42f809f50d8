"""The cache of images."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from sendless.cache import cached


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_callers_at_once_share_one_build():
    builds, together = [], Barrier(4)

    def ask(_):
        together.wait()
        return cached("lab", "image", "recipe", builds.append)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(ask, range(4)))) == 1
    assert len(builds) == 1


def test_another_recipe_is_built_beside_the_first():
    first = cached("lab", "image", 1, lambda folder: (folder / "one").touch())
    second = cached("lab", "image", 2, lambda folder: (folder / "two").touch())
    assert [path.name for folder in (first, second) for path in folder.iterdir()] == ["one", "two"]


def test_nothing_of_a_failed_build_is_used():
    def fail(folder):
        (folder / "half").touch()
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        cached("lab", "image", 1, fail)
    folder = cached("lab", "image", 1, lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]
