"""`sendless demo`: run the demo in a temporary lab."""

import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from sendless.cli.common import out
from sendless.cli.lab import import_lab_class
from sendless.lab.image import RELEASES


@click.command()
@click.option("--release", type=click.Choice(list(RELEASES)), default=12, help="The host's Debian release.")
def demo(release: int) -> None:
    """Watch an agent draft, and fail to send, on a disposable host. Needs root on Linux."""
    lab_class, started = import_lab_class(), time.monotonic()
    from sendless.lab.demo import Demo

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that `finally` stops the lab
    with tempfile.TemporaryDirectory(prefix="sendless-demo-", dir="/var/tmp") as directory:
        out.print(f"Starting the lab in {directory}. The first start downloads Debian, Vault and OpenClaw.")
        lab = lab_class.up(Path(directory), release=release)
        try:
            out.print(f"Debian {release}, Vault and OpenClaw are real, and Google is a stand-in.")
            out.print(f"The builds are {lab.gog}.")
            Demo(lab, out).run()
        finally:
            lab.down()
    out.print(f"\nDone in {time.monotonic() - started:.0f} s. The lab is down.")
