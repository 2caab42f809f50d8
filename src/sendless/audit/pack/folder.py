"""The folder into which a pack goes. It has a manifest only once the pack is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sendless.audit.pack.manifest import MANIFEST
from sendless.errors import BadInput, os_errors

STAGING = "unfinished"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yields a place for the files, which move to `folder` at the end. Only their owner can read them."""
    staging = folder / STAGING
    with os_errors(folder, "Name a new or empty folder, in a place that you can write to."):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (found := os.listdir(folder)) == [STAGING]:
            raise BadInput(folder, "Another run is writing here, or was killed.", f"If so, delete {staging}.")
        if found:
            raise BadInput(folder, "This folder is not empty.", "Name a new or empty one.")
        folder.chmod(0o700)
        staging.mkdir(mode=0o700)
    try:
        with os_errors(folder, "Make room, and run this again."):
            yield staging
            for path in sorted(staging.iterdir(), key=lambda path: path.name == MANIFEST):
                path.chmod(0o600)
                path.rename(folder / path.name)
    finally:
        shutil.rmtree(staging)
