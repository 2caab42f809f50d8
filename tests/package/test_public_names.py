"""Every name that the first release made public still exists.

MCP tools and metrics need a host, so workflows/test_upgrade_from_release.py checks those.
test_installed.py runs the roles.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.package import public_names
from tests.package.public_names import RELEASED

SITE = Path(__file__).parents[2] / "inventories/single.toml"


def run_python(*lines):
    """In a new interpreter, where no other test has imported a submodule."""
    command, env = [sys.executable, "-c", "\n".join(lines)], os.environ | {"SENDLESS_SITE": str(SITE)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("kind", "current"),
    [
        ("commands", public_names.command_names),
        ("site_keys", public_names.site_keys),
        ("controls", public_names.control_ids),
    ],
    ids=["commands", "site keys", "controls"],
)
def test_no_released_name_is_missing(kind, current):
    assert public_names.missing(kind, current()) == []


@pytest.mark.slow
def test_each_public_name_can_be_imported():
    names = (name.split(":") for name in (*RELEASED["imports"], *RELEASED["roles"]))
    run_python(*(f"from {module} import {name}" for module, name in names))


@pytest.mark.slow
def test_importing_the_roles_package_is_enough_to_reach_each_role():
    checks = (f"assert callable({role.replace(':', '.')})" for role in RELEASED["roles"])
    run_python("import sendless.roles", *checks)
