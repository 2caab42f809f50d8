import subprocess

import pytest

from tests.audit.pack.hosts import Fleet


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    return Fleet(tmp_path, monkeypatch)


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """A folder with the key pairs `alice` and `mallory`."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("alice", "mallory"):
        subprocess.run(
            ["ssh-keygen", "-qt", "ed25519", "-N", "", "-C", name, "-f", folder / name], check=True
        )
    return folder
