"""The pinned Node and OpenClaw as a tarball in the controller's cache, ready to upload."""

import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from sendless.cache import cached_folder, once
from sendless.errors import SendlessError, Unreachable
from sendless.host.common import tree_digest
from sendless.site.openclaw_pins import PINS, VERSION

FILE_NAME = "openclaw.tar.gz"


@once
def archive(arch: str) -> Path:
    """Built in a subprocess, since a minute of work in this process would slow every host's thread."""
    command = [sys.executable, "-m", __name__, arch]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    output = result.stdout.strip()
    if result.returncode:
        raise Unreachable(f"OpenClaw {VERSION} for {arch}", output or "It could not be packed.")
    return Path(output)


def _pack(arch: str, folder: Path) -> None:
    from sendless.artifacts.openclaw.assemble import assemble

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch, "root")
        assemble(arch, PINS[arch].node, root)
        if (found := tree_digest.digest(str(root))) != PINS[arch].sha256:
            raise SendlessError(
                "download",
                f"What was fetched has the digest {found}, and the kit pins {PINS[arch].sha256}.",
                f"Delete {folder.parent.parent}/conda, check your npm settings, and try again.",
            )
        with tarfile.open(folder / FILE_NAME, "w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as packed:
            packed.add(root, ".")


if __name__ == "__main__":
    arch = sys.argv[1]
    try:
        print(cached_folder("openclaw", f"openclaw-for-{arch}", PINS[arch], partial(_pack, arch)) / FILE_NAME)
    except (SendlessError, OSError) as error:
        print(error)
        sys.exit(1)
