"""The one host with a running OpenClaw gateway, shared by every module that needs one."""

import pytest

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
