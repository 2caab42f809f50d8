"""What several modules share: the one host with a running OpenClaw gateway, and the released kit."""

import pytest

from sendless.lab import files
from tests import release
from tests.lab.fixtures import SiteHost
from tests.workflows.hosts import edited, succeeded


@pytest.fixture(scope="session")
def gateway_host(lab):
    """Runs the kit's own OpenClaw in mail-only mode, with read and draft lanes. Undo what you change."""
    bare = lab.add_host(12)
    host = SiteHost(lab, bare, lab.write_site(bare, with_openclaw=True))
    # Without `command`, the kit installs its pinned OpenClaw and Node.
    edited(host, lambda site: site["agents"]["assistant"]["openclaw"].pop("command")).rename(host.site)
    succeeded(host.sendless("apply"))
    yield host
    lab.remove_host(host.name)


def as_released(lab, site):
    """Takes out the lab's keys that the released kit does not know, the mail build among them."""
    site["gog"] = files.gog_table(lab.directory, site["gog"]["version"], per_lane=True)
    for host in site["hosts"].values():
        del host["self_check"]


@pytest.fixture(scope="session")
def released_kit(tmp_path_factory):
    """The environment in which `python -m sendless` runs the released kit."""
    return release.unpack(tmp_path_factory.mktemp("release"))
