import subprocess

import pytest
from hypothesis import settings

from sendless.lab.vault import server_command, wait_for_vault

pytest_plugins = [
    "tests.credentials.fixtures",
    "tests.lab.fixtures",
    "tests.standins",
    "tests.workflows.fixtures",
]

settings.register_profile("sendless", derandomize=True, deadline=None, database=None)
# For a long fuzzing run: pytest --hypothesis-profile=thorough
settings.register_profile("thorough", settings.get_profile("sendless"), max_examples=10_000)
settings.load_profile("sendless")


def pytest_addoption(parser):
    parser.addoption(
        "--full", action="store_true", help="Run every case of the large matrices, not a sample."
    )


@pytest.hookimpl(tryfirst=True)
def pytest_itemcollected(item):
    """Marks a test by its fixtures. One worker runs a whole module, and all tests that use `gateway_host`."""
    if "lab" in item.fixturenames:
        item.add_marker("host")
    elif {"gog_builds", "vault", "google_server"}.intersection(item.fixturenames):
        item.add_marker("slow")
    item.add_marker(
        pytest.mark.xdist_group("gateway" if "gateway_host" in item.fixturenames else item.path.stem)
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Host tests go first, so that the quick ones balance the workers' load at the end."""
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full_only")])
        items[:] = [item for item in items if not item.get_closest_marker("full_only")]
    items.sort(key=lambda item: item.get_closest_marker("host") is None)


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("--full")


@pytest.fixture(scope="session")
def vault(tmp_path_factory):
    """An empty Vault, separate from the lab's."""
    command, log = server_command(tmp_path_factory.mktemp("vault"))
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            yield wait_for_vault(log, lambda: server.poll() is None)
        finally:
            server.kill()
