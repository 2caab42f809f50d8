"""The one host with a running OpenClaw gateway, shared by every module that needs one."""

import pytest

from tests.lab.fixtures import SiteHost


@pytest.fixture(scope="session")
def gateway_host(lab):
    """Provisioned in mail-only mode, with read and draft lanes. Leave it as you found it."""
    host = lab.add_host(12, with_openclaw=True)
    provisioned = SiteHost(lab, host, lab.write_site(host, with_openclaw=True))
    applied = provisioned.sendless("apply")
    assert applied.returncode == 0, applied.stderr
    yield provisioned
    lab.remove_host(host.name)
