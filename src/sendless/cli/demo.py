"""`sendless demo`: run a demo in a temporary lab."""

import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from shutil import rmtree

import click

from sendless.cli.common import out
from sendless.cli.lab import import_lab_class
from sendless.lab.image import RELEASES


@click.command()
@click.option("--release", type=click.Choice(list(RELEASES)), default=12, help="The host's Debian release.")
@click.option("--page", is_flag=True, help="Show the owner's page instead, and leave the lab up for it.")
def demo(release: int, page: bool) -> None:
    """Watch an agent draft, and fail to send, on a disposable host. Needs root on Linux."""
    lab_class, started = import_lab_class(), time.monotonic()
    from sendless.lab import page_demo
    from sendless.lab.demo import Demo

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the lab is stopped
    with ExitStack() as cleanup:
        directory = tempfile.mkdtemp(prefix="sendless-demo-", dir="/var/tmp")
        cleanup.callback(rmtree, directory)
        out.print(f"Starting the lab in {directory}. The first start downloads Debian, Vault and OpenClaw.")
        lab = lab_class.up(Path(directory), release=release)
        cleanup.callback(lab.down)
        out.print(f"Debian {release}, Vault and OpenClaw are real, and Google is a stand-in.")
        out.print(f"The builds are {lab.gog}.")
        if page:
            page_demo.run(lab, out)
            cleanup.pop_all()
        else:
            Demo(lab, out).run()
    out.print(f"\nDone in {time.monotonic() - started:.0f} s. The lab is {'still up' if page else 'down'}.")
    if page:
        out.print(
            "Open the link in a browser on this machine. If it can make no passkey, Chromium's developer"
        )
        out.print("tools have a virtual one, under WebAuthn. Give it resident keys and user verification.")
        out.print(f"  to run a command:  sendless lab run --dir {directory} -- sendless status")
        out.print(f"  to end the lab:    sendless lab down --dir {directory}")
