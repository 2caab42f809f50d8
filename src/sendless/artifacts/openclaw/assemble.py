"""Put Node and OpenClaw together for a Linux host, on any controller. No package's own code is run."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import rattler
from rattler.exceptions import InstallerError

from sendless.artifacts.conda import install_from_conda_forge
from sendless.artifacts.openclaw import MANIFESTS, NODE_SPEC
from sendless.cache import cache_dir
from sendless.errors import Unreachable
from sendless.site.openclaw_pins import FOLDERS, HOST_NODE

CHANNEL = "conda-forge"
SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
NPM_CPUS = {"x86_64": "x64", "aarch64": "arm64"}

# Only editors and debuggers read these, and they are a third of the files.
UNUSED_SUFFIXES = (".map", ".d.ts", ".d.mts", ".d.cts")
LAUNCHER = """\
#!/bin/sh
bin=$(dirname "$(readlink -f "$0")")
exec "$bin/node" "$bin/../node_modules/openclaw/openclaw.mjs" "$@"
"""


def assemble(arch: str, node: Mapping[str, str], root: Path) -> None:
    """Create `root`. The same pins give the same bytes on any controller."""
    (root / "bin").mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        if node:
            _add_node(arch, node, Path(scratch, "node"), root)
        else:
            (root / "bin/node").symlink_to(HOST_NODE)
        _add_openclaw(arch, Path(scratch), root)
    (root / "bin/openclaw").write_text(LAUNCHER)
    (root / "bin/openclaw").chmod(0o755)
    for path in (root, *root.rglob("*")):
        if path.is_file() and path.name.endswith(UNUSED_SUFFIXES):
            path.unlink()
        elif not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)


def _add_node(arch: str, packages: Mapping[str, str], prefix: Path, root: Path) -> None:
    install = rattler.install(
        [_repodata_record(path, sha256) for path, sha256 in packages.items()],
        prefix,
        cache_dir("conda"),
        platform=rattler.Subdir(SUBDIRS[arch]),
        execute_link_scripts=False,
        show_progress=False,
        # OpenSSL looks for its settings and modules under this, so root must own it.
        alternative_target_prefix=FOLDERS,
    )
    try:
        asyncio.run(install)
    except InstallerError as error:
        raise Unreachable(
            CHANNEL, f"Cannot fetch Node: {error}", "Check the network, then try again."
        ) from None
    (root / "lib").mkdir()
    for path in (prefix / "bin/node", *prefix.glob("lib/*.so.*")):
        shutil.copy(path, root / path.relative_to(prefix), follow_symlinks=False)


def _repodata_record(path: str, sha256: str) -> rattler.RepoDataRecord:
    subdir, file_name = path.split("/")
    name, version, build = file_name.removesuffix(".conda").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    channel = rattler.Channel(CHANNEL).base_url
    return rattler.RepoDataRecord(package, file_name, channel + path, channel)


def _add_openclaw(arch: str, scratch: Path, root: Path) -> None:
    """Uses conda-forge's npm and not the controller's. `npm ci` checks each package against the lock file."""
    tools = scratch / "tools"
    install_from_conda_forge(NODE_SPEC, tools)
    for manifest in MANIFESTS:
        shutil.copy(manifest, scratch)
    platform = ("--os=linux", "--libc=glibc", f"--cpu={NPM_CPUS[arch]}", "--include=optional")
    no_extras = ("--ignore-scripts", "--no-bin-links", "--no-audit", "--no-fund", "--no-update-notifier")
    result = subprocess.run(
        [tools / "bin/node", tools / "bin/npm", "ci", "--loglevel=error", *platform, *no_extras],
        cwd=scratch,
        env=os.environ | {"NODE_DISABLE_COMPILE_CACHE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        cause = f"Cannot fetch OpenClaw: {' '.join(result.stderr.split())[:300]}"
        raise Unreachable("npm ci", cause, "Check that this machine reaches its npm registry.")
    modules = (scratch / "node_modules").rename(root / "node_modules")
    (modules / ".package-lock.json").unlink()
    # All that the skipped install script does. While this marker exists, only root can start OpenClaw.
    (modules / "openclaw/.openclaw-lifecycle-pending").unlink()
