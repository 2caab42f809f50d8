"""The `vault` program, for a machine that may not have one."""

import shutil
from functools import partial
from pathlib import Path

from sendless.artifacts.conda import install_from_conda_forge
from sendless.cache import cached_folder

SPEC = "vault>=1.15"


def vault_program() -> Path:
    """The one on PATH, or else conda-forge's, which is fetched once into the cache."""
    if found := shutil.which("vault"):
        return Path(found)
    return cached_folder("programs", "vault", SPEC, partial(install_from_conda_forge, SPEC)) / "bin/vault"
