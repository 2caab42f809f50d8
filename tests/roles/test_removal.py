import pytest

from sendless.roles import removal
from sendless.site import layout
from tests.converge.snapshots import FOLDER, RUNNING, snapshot


def test_the_ports_open_only_once_the_units_and_credentials_are_gone():
    nodes = dict.fromkeys((layout.ETC, layout.CREDENTIALS), FOLDER)
    changes = removal.remove_services(snapshot(nodes=nodes, units={"sendless-gate@a.service": RUNNING}))
    assert [change.summary for change in changes] == [
        "stop sendless-gate@a.service",
        "remove /etc/sendless/credentials",
        "open the SMTP ports again",
        "remove /etc/sendless",
    ]


@pytest.mark.parametrize("purge", [False, True])
def test_only_a_purge_deletes_data_and_only_the_kits(purge):
    ours = [
        "/var/lib/sendless-gate",
        "/var/lib/sendless-files",
        "/var/lib/sendless-send",
        "/var/log/sendless",
    ]
    host = snapshot(nodes=dict.fromkeys([*ours, "/var/lib/sendless-backup"], FOLDER))
    assert [change.step.path for change in removal.remove_accounts(host, purge)] == (ours if purge else [])
