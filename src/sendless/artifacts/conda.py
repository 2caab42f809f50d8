"""Programs from conda-forge."""

import asyncio
from pathlib import Path

from sendless.cache import cache_dir
from sendless.errors import Unreachable


def install_from_conda_forge(spec: str, prefix: Path, runs_from: str | None = None) -> None:
    import rattler
    from rattler import exceptions

    async def install() -> None:
        packages = await rattler.solve(
            ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(
            packages, prefix, cache_dir("conda"), show_progress=False, alternative_target_prefix=runs_from
        )

    try:
        asyncio.run(install())
    except (exceptions.GatewayError, exceptions.SolverError, exceptions.InstallerError) as error:
        raise Unreachable(
            "conda-forge", f"Cannot install {spec}: {error}", "Check the network, then try again."
        ) from error
