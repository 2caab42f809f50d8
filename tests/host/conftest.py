import pytest

from tests.host.gate.approval_setup import ApprovalWorld
from tests.host.gate.world import World


@pytest.fixture
def world():
    with World(labels=["Work", "Clients/Acme"]) as world:
        yield world


@pytest.fixture
def office():
    with ApprovalWorld() as world:
        yield world
