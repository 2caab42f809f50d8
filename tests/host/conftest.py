import pytest

from tests.host.gate.approval_setup import Office


@pytest.fixture
def office():
    with Office() as office:
        yield office
