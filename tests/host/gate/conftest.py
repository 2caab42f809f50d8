import pytest

from tests.host.gate.world import World


@pytest.fixture
def world():
    with World(labels=["Work", "Clients/Acme"]) as world:
        yield world
