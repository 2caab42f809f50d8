"""Real Node and OpenClaw as a host's owner would install them, as a layer of that host's disk."""

import os
import shutil
from pathlib import Path

from sendless.artifacts.conda import install_from_conda_forge
from sendless.artifacts.openclaw import MANIFESTS, NODE
from sendless.cache import cached
from sendless.lab.programs import run

COMMAND = "/usr/bin/openclaw"


def layer() -> Path:
    return cached("lab", "openclaw", (NODE, [manifest.read_text() for manifest in MANIFESTS]), _build)


def _build(root: Path) -> None:
    node, prefix = root / "opt/node", root / "opt/openclaw"
    install_from_conda_forge(NODE, node, runs_from="/opt/node")
    prefix.mkdir()
    for manifest in MANIFESTS:
        shutil.copy(manifest, prefix)
    env = os.environ | {"PATH": f"{node / 'bin'}:{os.environ['PATH']}"}
    run(node / "bin/node", node / "bin/npm", "ci", "--ignore-scripts", cwd=prefix, env=env)
    # Until this has run, OpenClaw does not start for a user who cannot write to it.
    package = prefix / "node_modules/openclaw"
    own_home = {"PATH": env["PATH"], "HOME": str(root / "home")}
    run(node / "bin/node", "scripts/postinstall-bundled-plugins.mjs", cwd=package, env=own_home)
    shutil.rmtree(root / "home", ignore_errors=True)

    (root / "usr/bin").mkdir(parents=True)
    (root / "usr/bin/node").symlink_to("/opt/node/bin/node")
    (root / "usr/bin/npm").symlink_to("/opt/node/bin/npm")
    (root / COMMAND.lstrip("/")).symlink_to("/opt/openclaw/node_modules/.bin/openclaw")
    run("chown", "-R", "root:root", root)
    run("chmod", "-R", "a+rX,go-w", root)
