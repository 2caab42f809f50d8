"""The lab that host tests share, and fresh hosts in it."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from sendless.lab import files
from sendless.lab.api import Lab
from sendless.site import layout
from sendless.site.load import load_site


class SiteHost:
    """A lab host with a site file of its own. It has the attributes of `sendless.lab.host.Host` too."""

    def __init__(self, lab, host, site):
        self.lab, self._host, self.site = lab, host, site

    def __getattr__(self, name):
        return getattr(self._host, name)

    @property
    def agent(self):
        return layout.agents_on(load_site(self.site), self.name)[0]

    @property
    def lanes(self):
        return {lane.kind: lane for lane in layout.lanes_on(load_site(self.site), self.name)}

    def sendless(self, *args, **options):
        return self.lab.sendless(*args, site=self.site, **options)

    def turn(self, message):
        return self.lab.turn(self.name, message, self.site)


@pytest.fixture(scope="session")
def lab():
    """A lab with no hosts, or the running lab that SENDLESS_LAB_DIR names."""
    if running := os.environ.get("SENDLESS_LAB_DIR"):
        yield Lab.open(Path(running))
        return
    # Not under /tmp, which may be memory, and where tests look for stray secrets.
    directory = Path(tempfile.mkdtemp(prefix="sendless-lab-", dir="/var/tmp"))
    try:
        yield Lab.up(directory, hosts=0)
    finally:
        Lab(directory).down()
        shutil.rmtree(directory)


@pytest.fixture(scope="module")
def new_host(lab):
    """Makes bare hosts that last until the module's tests are done."""

    def make(release=12, openclaw=False, lanes=files.LANES, mailbox=files.MAILBOX):
        host = lab.add_host(release, openclaw)
        cleanup.callback(lab.remove_host, host.name)
        site = lab.write_site(host, openclaw, lanes, mailbox)
        cleanup.callback(site.unlink)
        return SiteHost(lab, host, site)

    with ExitStack() as cleanup:
        yield make
