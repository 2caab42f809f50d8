"""The controller's cache. It holds nothing secret, and anything in it can be fetched again."""

import fcntl
import hashlib
import os
import platform
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import cachetools

from sendless.progress import progress

Function = TypeVar("Function", bound=Callable[..., Any])


def once(function: Function) -> Function:
    """Like `functools.cache`, but hosts' threads that ask at the same time share one call."""
    return cast(Function, cachetools.cached({}, condition=threading.Condition())(function))


def cache_dir(name: str) -> Path:
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sendless" / name
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on a folder, or on a file, which is created if it is missing."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_WRONLY | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def cached_folder(area: str, name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, once. A new `recipe` gets a new folder, as the old may be in use."""
    key = hashlib.sha256(repr((platform.machine(), recipe)).encode()).hexdigest()[:12]
    folder = cache_dir(area) / f"{name}-{key}"
    with file_lock(folder.with_suffix(".lock")):
        if not folder.exists():
            progress.print(f"Preparing {name}. Later runs take it from the cache.")
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            partial.chmod(0o755)
            build(partial)
            partial.rename(folder)
    return folder
