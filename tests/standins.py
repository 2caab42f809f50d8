"""Fixtures for the stand-ins that need no host and no root."""

import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from sendless.lab.gog.builds import write_builds
from sendless.lab.google.server import GoogleServer


@pytest.fixture(scope="session")
def google_server():
    # Not in pytest's folders, because a process of another user must be able to read the CA certificate.
    with tempfile.TemporaryDirectory(prefix="google-") as directory:
        Path(directory).chmod(0o755)
        with closing(GoogleServer(Path(directory, "ca.pem"))) as server:
            yield server


@pytest.fixture
def google(google_server):
    """The stand-in for Google, with no account, client or fault. Give `google.env` to what should call it."""
    google_server.reset()
    yield google_server
    google_server.clear_faults()


@pytest.fixture(scope="session")
def gog_builds():
    """The lab's builds, real ones if SENDLESS_GOG_DIR is set, where any user can run them."""
    with tempfile.TemporaryDirectory(prefix="gog-") as directory:
        Path(directory).chmod(0o755)
        yield write_builds(Path(directory))
