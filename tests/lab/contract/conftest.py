"""Every test here runs on the stand-in, and again on real builds when SENDLESS_GOG_DIR names some."""

import os
from pathlib import Path

import pytest

from sendless.lab.gog.builds import GOG_DIR_ENV, VERSION, Builds, write_stand_in, write_stand_ins
from sendless.lab.gog.presets import PRESETS
from tests.lab.contract.driver import Gog

REAL = Path(os.environ[GOG_DIR_ENV]).expanduser() if os.environ.get(GOG_DIR_ENV) else None


def pytest_generate_tests(metafunc):
    if "builds" not in metafunc.fixturenames:
        return
    names = [f"stand-in-{VERSION}"]
    if "both_versions" in metafunc.fixturenames or metafunc.config.getoption("full"):
        names.append("stand-in-0.34.1")
    # Upstream's presets are not among the builds that the folder has to hold.
    needed = PRESETS if "presets" in metafunc.fixturenames else ()
    if REAL and all((REAL / f"gog-{name}").exists() for name in needed):
        names.append(f"real-{Builds.from_real(REAL).version}")
    metafunc.parametrize("builds", names, indirect=True)


@pytest.fixture
def both_versions():
    """Marks a test of something that differs between the oldest gog and the newest."""


@pytest.fixture(scope="module")
def builds(request, tmp_path_factory):
    source, _, version = request.param.rpartition("-")
    if source == "real":
        return Builds.from_real(REAL)
    return write_stand_ins(tmp_path_factory.mktemp("builds"), version)


@pytest.fixture
def presets(builds):
    """Adds the builds of upstream's profiles."""
    if not builds.real:
        for name in PRESETS:
            write_stand_in(builds[name], profile=name, version=f"v{builds.version}-safe")


@pytest.fixture
def gog(builds, google, tmp_path):
    return Gog(builds, google, tmp_path)
