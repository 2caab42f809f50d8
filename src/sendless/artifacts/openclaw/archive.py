"""The pinned folder as one file in the controller's cache, ready to push."""

import subprocess
import sys
import tarfile
import tempfile
from functools import cache, partial
from pathlib import Path

from sendless.cache import cached
from sendless.errors import SendlessError, Unreachable
from sendless.host.common import tree_digest
from sendless.site.openclaw_pins import PINS, VERSION

NAME = "openclaw.tar.gz"


@cache
def archive(arch: str) -> Path:
    """Made in a process of its own, since a minute's work here would stall every SSH session."""
    command = [sys.executable, "-m", __name__, arch]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise Unreachable(f"OpenClaw {VERSION} for {arch}", done.stdout.strip() or "It could not be packed.")
    return Path(done.stdout.strip())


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
        with tarfile.open(folder / NAME, "w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as packed:
            packed.add(root, ".")


def main(arch: str) -> int:
    try:
        print(cached("openclaw", f"openclaw-for-{arch}", PINS[arch], partial(_pack, arch)) / NAME)
    except (SendlessError, OSError) as error:
        print(error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
