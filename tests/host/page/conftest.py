import time
from types import SimpleNamespace

import pytest

from sendless.lab.google import service
from tests.host.page.browser import Device, chromium
from tests.host.page.world import PageWorld


@pytest.fixture
def page(monkeypatch):
    """Its clock moves only when a test advances it."""
    monkeypatch.setattr(service, "time", SimpleNamespace(time=time.time().__float__))
    with PageWorld() as world:
        yield world


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def new_device(browser):
    yield lambda **options: Device(browser, **options)
    for context in browser.contexts:
        context.close()


@pytest.fixture
def phone(page, new_device):
    """Dana's, signed in."""
    device = new_device()
    device.enrol(page.invitation())
    return device
