import pytest

from tests.host.egress.running import RunningEgress


@pytest.fixture(scope="module")
def running():
    with RunningEgress() as egress:
        yield egress


@pytest.fixture
def egress(running):
    running.reset()
    return running
